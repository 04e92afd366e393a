import base64
import io
import json
import shutil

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


def test_ranks_given_in_the_browser_reach_the_right_models(tmp_path, models, options, page):
    scores(*options, "--ranking-photos", 2)
    page.goto((tmp_path / "study/ranking.html").as_uri())
    save = page.get_by_role("button")
    for section in page.locator("section").all():
        results = sorted(section.locator(".result").all(), key=brightness)
        for result in results:
            result.locator("[value='1']").check()
        assert section.locator("input:checked").count() == 1  # No ties.
        assert save.is_disabled()
        for rank, result in enumerate(results, 1):
            result.locator(f"[value='{rank}']").check()
    with page.expect_download() as download:
        save.click()
    download.value.save_as(tmp_path / "answers.json")

    tally = run_json("tally", tmp_path / "study", tmp_path / "answers.json")
    assert [row["model"] for row in tally["rows"]] == models[::-1]
    assert [row["counts"] for row in tally["rows"]] == [[2, 0, 0], [0, 2, 0], [0, 0, 2]]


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
