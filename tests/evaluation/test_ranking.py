import base64
import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from evaluation.samples import run, run_json, scores, shift_model, write_pairs
from support import assert_refused


@pytest.fixture
def models(tmp_path):
    return [shift_model(tmp_path, levels) for levels in (10, 30, 50)]  # Brightest first.


@pytest.fixture
def options(tmp_path, models):
    photos = write_pairs(tmp_path / "pairs", veils=[40] * 12) / "hazy"
    named = [part for model in models for part in ("--model", model)]
    return ["--images", photos, *named, "--ranking", tmp_path / "study"]


def brightness(result):
    encoded = result.locator("img").get_attribute("src").partition(",")[2]
    return np.mean(Image.open(io.BytesIO(base64.b64decode(encoded))))


def write_answers(study, name, respondent, /, backwards=False, **changes):
    key = json.loads((study / "key.json").read_bytes())
    rankings = [
        list(question["models"])[:: -1 if backwards else 1] for question in key["questions"]
    ]
    header = {"format": "clearway-ranking-answers", "version": 1, "study": key["study"]}
    answers = {**header, "respondent": respondent, "rankings": rankings, **changes}
    (study / name).write_text(json.dumps(answers))


def results_of(section):
    """Darkest first."""
    return sorted(section.locator("figure:has(fieldset)").all(), key=brightness)


def save_answers(page, file):
    with page.expect_download() as download:
        page.get_by_role("button", name="Save answers").click()
    download.value.save_as(file)


def test_ranks_outlive_arrow_keys_and_a_reload_and_count_once(tmp_path, models, options, page):
    scores(*options, "--ranking-photos", 2)
    page.goto((tmp_path / "study/ranking.html").as_uri())
    for section in page.locator(".viewer").all():
        for result in results_of(section):
            result.locator("[value='1']").check()
        assert "Rank 1 is given twice" in section.inner_text()
        assert page.get_by_role("button", name="Save answers").is_disabled()
        for rank, result in enumerate(results_of(section)):
            for _ in range(rank):  # Through the ranks that the others hold.
                result.locator("input:checked").press("ArrowRight")
    save_answers(page, tmp_path / "answers/z.json")
    tally = run_json("tally", tmp_path / "study", tmp_path / "answers")
    assert [row["model"] for row in tally["rows"]] == models[::-1]
    assert [row["counts"] for row in tally["rows"]] == [[2, 0, 0], [0, 2, 0], [0, 0, 2]]

    order = "[...document.querySelectorAll('fieldset')].map((result) => result.name)"
    before = page.evaluate(order)
    page.reload()
    assert page.evaluate(order) == before and page.locator("input:checked").count() == 6
    for result, rank in zip(results_of(page.locator(".viewer").first), "321", strict=True):
        result.locator(f"[value='{rank}']").check()
    save_answers(page, tmp_path / "answers/a.json")
    tally = run_json("tally", tmp_path / "study", tmp_path / "answers")
    assert tally["respondents"] == 1
    assert sorted(row["counts"] for row in tally["rows"]) == [[0, 2, 0], [1, 0, 1], [1, 0, 1]]

    page.on("dialog", lambda question: question.accept())
    with page.expect_navigation():
        page.get_by_role("button", name="Start as another person").click()
    assert page.locator("input:checked").count() == 0


def test_the_page_is_blind(tmp_path, options):
    scores(*options)
    source = (tmp_path / "study/ranking.html").read_text()
    questions = json.loads((tmp_path / "study/key.json").read_bytes())["questions"]
    orders = {
        tuple(q["models"][t] for t in sorted(q["models"], key=source.index)) for q in questions
    }
    assert len(orders) > 1
    assert ".safetensors" not in source


def test_each_person_counts_once(tmp_path, options):
    scores(*options, "--ranking-photos", 1)
    study = tmp_path / "study"
    for person in "abcd":
        write_answers(study, f"{person}.json", person, backwards=person == "d")
    shutil.copy(study / "d.json", study / "d (1).json")
    tally = run_json("tally", study)
    assert tally["respondents"] == 4
    assert (tally["rows"][0]["shares"], tally["rows"][0]["mean_rank"]) == ([0.75, 0, 0.25], 1.5)
    assert "75%" in run("tally", study).stdout


def test_a_name_joins_browsers_and_parts_people_who_share_one(tmp_path, models, options):
    scores(*options, "--ranking-photos", 1)
    study = tmp_path / "study"
    saves = [("1", ""), ("1", "Ana Li"), ("2", " ana  li"), ("3", "B"), ("3", "C"), ("4", "")]
    for day, (browser, name) in enumerate(saves, 1):
        saved = f"2026-01-0{day}T00:00:00Z"
        write_answers(study, f"{9 - day}.json", browser, day < 3, name=name, saved=saved)
    tally = run_json("tally", study)
    assert (tally["rows"][0]["counts"], tally["winner"]) == ([4, 0, 0], None)
    write_answers(study, "fifth.json", "5")
    assert run_json("tally", study)["winner"] == models[0]
    for person in "6789":
        write_answers(study, f"late{person}.json", person, backwards=True)
    assert "No clear winner" in run("tally", study).stdout


def test_a_study_from_an_earlier_release_is_counted():
    tally = run_json("tally", Path(__file__).parent / "stored-study")
    assert {row["model"]: row["counts"] for row in tally["rows"]} == {
        "dark-channel": [2, 0],
        "clahe": [0, 2],
    }


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"study": "other"}, "another study"),
        ({"rankings": [["x"]]}, "exactly once"),
        ({"rankings": 3}, "rankings"),
        ({"version": 2}, "newer Clearway"),
        ({"backwards": True}, "one person's, and differ"),
    ],
)
def test_wrong_answers_are_named(tmp_path, options, changes, message):
    scores(*options, "--ranking-photos", 1)
    write_answers(tmp_path / "study", "good.json", "a")
    write_answers(tmp_path / "study", "wrong.json", "a", **changes)
    assert_refused(run("tally", tmp_path / "study"), "wrong.json", message)


def test_a_study_is_never_overwritten(tmp_path, options):
    scores(*options, "--ranking-photos", 1)
    key = (tmp_path / "study/key.json").read_bytes()
    assert_refused(run("evaluate", *options), "key.json")
    assert (tmp_path / "study/key.json").read_bytes() == key
