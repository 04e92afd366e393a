import csv
import io
import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from playwright.sync_api import expect

from clearway.evaluation.cases import photo_cases
from clearway.evaluation.detection.boxes import Box
from clearway.evaluation.detection.task import DetectionOptions
from clearway.evaluation.metrics import BOXES
from clearway.evaluation.report import report_page
from clearway.evaluation.scoring import score
from clearway.evaluation.summary import summarize
from evaluation.samples import psnr_of, run, save, scores, shift_model, write_pairs

MARKUP, FORMULA = '<img src=x onerror="alert(1)">.png', "=1+1,é.png"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    pairs = write_pairs(folder / "pairs", (45, 70, 60), ("mild.png", MARKUP, FORMULA))
    models = ("--model", shift_model(folder, 40), "--model", "clahe")
    scores("--pairs", pairs, *models, "--report", folder, "--pictures", 2)
    return folder


@pytest.fixture
def opened(report, page):
    page.goto((report / "report.html").as_uri())
    return page


def brightness(element):
    pixels = np.array(Image.open(io.BytesIO(element.screenshot())).convert("RGB"))
    height, width, _ = pixels.shape
    return pixels[height // 4 : -height // 4, width // 4 : -width // 4].mean()


def test_the_page_shows_the_worst_first_and_names_stay_text(opened):
    assert opened.locator(".viewer h3").first.inner_text().startswith(MARKUP)
    table = opened.get_by_label("Every photo")
    assert table.locator("tbody th").all_inner_texts() == [MARKUP, FORMULA, "mild.png"]
    table.get_by_role("button").nth(3).click()  # The input's PSNR, up and then down.
    table.get_by_role("button").nth(3).click()
    assert table.locator("tbody th").all_inner_texts() == ["mild.png", FORMULA, MARKUP]
    mean = psnr_of(np.array([5, 30, 20])).mean()
    assert f"{mean:.2f} [" in opened.get_by_label("Scores").inner_text()
    assert "Too few scenes" in opened.get_by_label("Verdict").inner_text()
    assert "minus clahe" in opened.get_by_label("One model against another").inner_text()
    assert opened.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")


def test_any_two_versions_slide_and_enlarge_by_mouse_or_keys(opened):
    viewer = opened.locator("#case-0")
    stage = viewer.locator(".stage")
    inline = stage.bounding_box()["width"]

    def left_minus_right():
        shown = []
        for share in (0.99, 0.01):
            stage.click(position={"x": inline * share, "y": 50})
            shown.append(brightness(stage))
        return shown[0] - shown[1]

    assert left_minus_right() == pytest.approx(40, abs=3)
    viewer.get_by_role("combobox", name="Left").select_option("ground truth")
    assert left_minus_right() == pytest.approx(-30, abs=3)

    viewer.get_by_role("button", name="Enlarge").press("Enter")
    assert stage.bounding_box()["width"] > 1.3 * inline
    for key in ("Home", "ArrowRight", "ArrowRight"):
        opened.keyboard.press(key)
    assert stage.evaluate("(stage) => stage.style.getPropertyValue('--split')") == "10%"
    for key in ("+", "+", *["Shift+ArrowUp"] * 15):
        opened.keyboard.press(key)
    left, right = (layer.get_attribute("viewBox") for layer in stage.locator("svg").all())
    assert left == right and list(map(float, left.split()))[1::2] == pytest.approx([0, 48 / 4])
    opened.keyboard.press("Escape")
    expect(viewer.get_by_role("button", name="Enlarge")).to_be_focused()


def test_the_page_fits_a_phone_and_rows_keep_their_names(opened):
    opened.set_viewport_size({"width": 375, "height": 700})
    assert opened.evaluate("document.documentElement.scrollWidth") == 375
    for frame in opened.locator(".scroll").all():
        frame.evaluate("(frame) => frame.scrollLeft = 9999")
        name = frame.locator("tbody th").first.bounding_box()
        assert name["x"] >= 0 and name["width"] < 170


def test_numbers_without_truth_are_explained_and_name_no_winner(report, tmp_path):
    options = ("--model", "clahe", "--report", tmp_path, "--no-log")
    printed = run("evaluate", "--images", report / "pairs/hazy", *options).stdout
    for text in (printed, (tmp_path / "report.html").read_text()):
        assert "cannot name a winner" in text and "noise and halos raise it" in text
        assert "Lower is usually better" in text


def test_csv_and_json_hold_every_photo_and_no_formula(report):
    document = json.loads((report / "scores.json").read_bytes())
    with (report / "scores.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert document["version"] == 1
    assert [float(row["psnr"]) for row in rows] == [photo["psnr"] for photo in document["photos"]]
    assert [row["name"] for row in rows[::3]] == [MARKUP, f"'{FORMULA}", "mild.png"]
    assert float(rows[1]["psnr"]) == pytest.approx(psnr_of(30))


class Spotter:
    """A detector that finds an object wherever the picture is bright."""

    options, classes = DetectionOptions("spotter"), ("car", "person")
    objects = (Box("person", 4, 12, 16, 36), Box("car", 32, 12, 60, 36))

    def __init__(self, names):
        self.labels = dict.fromkeys(names, self.objects)

    def detect(self, pixels):
        return [box for box in self.objects if pixels[24, int(box.left)].mean() > 127]


def test_a_lost_person_is_found_although_the_net_count_is_level(tmp_path, page):
    for name in ("a.png", "b.png"):
        save(tmp_path / name, np.repeat([[[200] * 3] * 24 + [[60] * 3] * 40], 48, 0).astype("u1"))
    data = replace(
        photo_cases(str(tmp_path)), evidence=BOXES, detection=Spotter(["a.png", "b.png"])
    )
    models = {"negative": np.invert}
    evaluation = score(models, data, ["map50"], torch.device("cpu"))
    summary = summarize(evaluation)
    assert summary["map50"] == summary["map50_input"]
    assert summary["detection"]["classes"]["person"]["lost"] == {"input": 0, "negative": 2}
    (tmp_path / "report.html").write_bytes(report_page(evaluation, summary, models, 1))

    page.goto((tmp_path / "report.html").as_uri())
    assert "gains 2 and loses 2 (person 2)" in page.get_by_label("Verdict").inner_text()
    # Both have close-ups, although only one photo is shown whole.
    assert page.locator("details", has_text="person: 2 lost").locator("img").count() == 4
    page.get_by_role("button", name="Show in the photo").click()
    layer = page.locator("dialog svg.right")
    assert layer.locator("text").all_text_contents() == ["gained car", "lost person"]
    photo, lost = (
        layer.locator(part).evaluate("(part) => part.getBoundingClientRect().toJSON()")
        for part in ("image", ".lost rect")
    )
    assert lost["x"] - photo["x"] == pytest.approx(photo["width"] * 4 / 64, abs=3)
    assert lost["height"] == pytest.approx(photo["height"] / 2, abs=4)
