import csv
import io
import json

import numpy as np
import pytest
from PIL import Image

from evaluation.samples import psnr_of, scores, shift_model, write_labelled, write_pairs

MARKUP, FORMULA = '<img src=x onerror="alert(1)">.png', "=1+1,é.png"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    pairs = write_pairs(folder / "pairs", (45, 70, 60), ("mild.png", MARKUP, FORMULA))
    models = ("--model", shift_model(folder, 40), "--model", "clahe")
    scores("--pairs", pairs, *models, "--report", folder, "--pictures", 2)
    return folder


def test_the_page_shows_the_worst_first_and_names_stay_text(report, page):
    page.goto((report / "report.html").as_uri())
    assert page.locator(".case h3").all_inner_texts() == [MARKUP, FORMULA]
    listed = page.get_by_label("Every photo").locator("td:first-child")
    assert listed.all_inner_texts() == [MARKUP, FORMULA, "mild.png"]
    mean = psnr_of(np.array([5, 30, 20])).mean()
    assert f"{mean:.2f} [" in page.get_by_label("Scores").inner_text()
    assert page.locator(".chart").count() == 2
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")


def test_dragging_the_slider_uncovers_the_input(report, page):
    page.goto((report / "report.html").as_uri())
    slider = page.locator(".compare").first

    def brightness_at(share):
        slider.click(position={"x": slider.bounding_box()["width"] * share, "y": 50})
        return np.mean(Image.open(io.BytesIO(slider.screenshot())).convert("RGB"))

    assert brightness_at(0.995) - brightness_at(0.005) == pytest.approx(40, abs=3)


def test_the_page_fits_a_phone(report, page):
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto((report / "report.html").as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") == 375


def test_csv_and_json_hold_every_photo_and_no_formula(report):
    document = json.loads((report / "scores.json").read_bytes())
    with (report / "scores.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert document["version"] == 1
    assert [float(row["psnr"]) for row in rows] == [photo["psnr"] for photo in document["photos"]]
    assert [row["name"] for row in rows[::3]] == [MARKUP, f"'{FORMULA}", "mild.png"]
    assert float(rows[1]["psnr"]) == pytest.approx(psnr_of(30))


def test_boxes_are_drawn_where_they_are(tmp_path, detector, page):
    images, boxes = write_labelled(tmp_path)
    data = ("--images", images, "--boxes", boxes, "--detector", detector)
    scores(*data, "--model", "clahe", "--report", tmp_path)
    page.goto((tmp_path / "report.html").as_uri())
    case = page.locator(".case", has_text="0.png")
    assert "Found 1 of 1" in case.inner_text()
    frame = case.locator(".compare").bounding_box()
    for kind in ("label", "detection"):
        drawn = case.locator(f".compare > svg rect.{kind}").evaluate(
            "(rect) => rect.getBoundingClientRect().toJSON()"
        )
        assert drawn["x"] - frame["x"] == pytest.approx(frame["width"] / 4, abs=3)
        assert drawn["height"] == pytest.approx(frame["height"] / 2, abs=3)
