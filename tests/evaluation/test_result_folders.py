import json

import cv2
import fsspec
import numpy as np
import pytest
import tifffile

from clearway.evaluation.result_names import match_results
from evaluation.samples import (
    VEIL,
    picture,
    run,
    save,
    scores,
    shift_model,
    write_labelled,
    write_pairs,
)
from support import assert_refused

SOTS = {"0007_0.9_0.16.jpg": "0007.png", "0014_1_0.2.jpg": "0014.png"}
HAZES = {"IMG_1_50.jpg": "IMG_1_RGB.jpg", "IMG_1_100.jpg": "IMG_1_RGB.jpg"}
NUMBERS = {f"{n}.png": f"{n}.png" for n in (1, 2, 4)}
NESTED = {name: name for name in ("a/1.png", "b/1.png", "1.png")}
NTIRE = {"01_outdoor_hazy.jpg": "01_outdoor_GT.jpg", "02_outdoor_hazy.jpg": "02_outdoor_GT.jpg"}


@pytest.mark.parametrize(
    ("photos", "files", "extra"),
    [
        (SOTS, "0007_0.9_0.16.PNG 0014_1_0.2.tif", "0007_0.8_0.2.png 0021_1_0.2.png"),
        (SOTS, "imgs/0007_0.9_0.16_dehazed.png imgs/0014_1_0.2_dehazed.png", "loss.png"),
        (SOTS, "0007_0.9_0.16.jpg.png 0014_1_0.2.jpg.png", ""),
        (SOTS, "0007_FFA.png 0014_FFA.png", ""),
        (SOTS, "0007_0.png 0014_1_0.png", ""),
        (SOTS, "0007_0.9_0.16_psnr31.2.png 0014_1_0.2_psnr28.png", ""),
        (HAZES, "IMG_1_50.png IMG_1_100.png", "IMG_1_200.png"),
        (NUMBERS, "epoch2/1_x4.png epoch2/2_x4.png epoch2/4_x4.png", "epoch2/11_x4.png"),
        (NUMBERS, "1/out.png 2/out.png 4/out.png", ""),
        (NUMBERS, "1.png out2.png 4-dehazed.jpg", ""),
        (NESTED, "run/a/out_1.png run/b/out_1.png run/out_1.png", ""),
        (NESTED, "a_1.png b_1.png 1.png", ""),
        (NTIRE, "01_outdoor_out.png 02_outdoor_out.png", ""),
        (NTIRE, "01_outdoor_GT.png 02_outdoor_GT.png", ""),
        ({"a.jpg": "a.jpg", "a.png": "a.png"}, "a.jpg a.png", ""),
        ({"a.jpg": "a.jpg", "a_b.jpg": "a_b.jpg"}, "a_out.png a_b_out.png", ""),
    ],
)
def test_results_are_matched_as_tools_name_them(photos, files, extra):
    matching = match_results(photos, sorted(f"{files} {extra}".split()))
    assert (matching.files, matching.faults) == (dict(zip(photos, files.split(), strict=True)), [])


@pytest.mark.parametrize(
    ("photos", "files", "fault"),
    [
        (SOTS, "0007_0.8_0.2.png 0014_1_0.2.png", "0007_0.9_0.16.jpg has no result"),
        (HAZES, "IMG_1.png", "IMG_1.png could be for IMG_1_100.jpg too"),
        (NUMBERS, "1_x4.png 2_x4.png", "4.png has no result"),
        (NUMBERS, "1.png 1.jpg 2.png 4.png", "matches 1.jpg and 1.png"),
        (NUMBERS, "1.png 2.png 4.png 1_out.png 2_out.png", "matches 1.png and 1_out.png"),
        (NESTED, "1.png a/1.png", "b/1.png has no result"),
    ],
)
def test_no_file_is_guessed(photos, files, fault):
    assert fault in match_results(photos, files.split()).faults[0]


@pytest.fixture
def pairs(tmp_path):
    return write_pairs(tmp_path / "pairs", veils=[VEIL] * 5)


@pytest.fixture
def theirs(tmp_path):
    """What subtracting 30 levels gives."""
    for number in range(5):
        save(tmp_path / f"a, b/{number}_out.png", picture(number) + VEIL - 30)
    return tmp_path / "a, b"


def test_results_score_and_show_as_the_model_that_made_them(pairs, theirs, tmp_path):
    deep = (picture(1) + VEIL - 30).astype(np.uint16) * 257
    cv2.imwrite(str(theirs / "1_out.png"), deep[..., ::-1])
    save(theirs / "curve.png", picture(9))
    outputs = ("--report", tmp_path, "--ranking", tmp_path, "--model", shift_model(tmp_path, 30))
    _, model, folder = scores("--pairs", pairs, "--results", f"Theirs={theirs}", *outputs)["rows"]
    assert folder == model | {"model": "Theirs"}
    assert "Theirs" in (tmp_path / "report.html").read_text()
    key = json.loads((tmp_path / "key.json").read_bytes())
    assert "Theirs" in key["questions"][0]["models"].values()


def test_results_alone_are_scored_from_a_store_and_by_a_pattern(pairs, theirs):
    store = fsspec.filesystem("memory")
    for file in theirs.iterdir():
        store.pipe_file(f"/results/{file.name}", file.read_bytes())
        store.pipe_file(f"/results/{file.name.replace('out', 'in')}", b"")
    result = scores("--pairs", pairs, "--results", "Theirs=memory://results/*_out.png")
    store.rm("/results", recursive=True)
    assert [row["model"] for row in result["rows"]] == ["input", "Theirs"]
    assert result["verdict"]["winner"] == "Theirs"


def test_equal_photos_keep_their_own_results(tmp_path):
    for name, level in (("a.png", 0), ("b.png", 100)):
        save(tmp_path / "photos" / name, picture())
        save(tmp_path / "out" / name, np.full_like(picture(), level))
    assert scores("--images", tmp_path / "photos", "--results", f"x={tmp_path}/out")["black"] == 50


def test_results_go_through_the_detector(tmp_path, detector):
    images, labels = write_labelled(tmp_path)
    options = ("--boxes", labels, "--detector", detector, "--results", f"same={images}")
    result = scores("--images", images, *options)
    assert result["map50"] == result["map50_input"] == pytest.approx(50)


def test_every_bad_file_is_named_before_a_model_runs(pairs, theirs, tmp_path):
    save(theirs / "0_out.png", picture(0)[:40])
    save(theirs / "1_out.png", picture(1)[::-1, ::-1])
    (theirs / "2_out.png").write_bytes(b"")
    cv2.imwrite(str(theirs / "3_out.png"), picture(3).astype(np.uint16))
    (theirs / "4_out.png").unlink()
    tifffile.imwrite(theirs / "4_out.tif", picture(4).astype(np.float32), photometric="rgb")
    fails = shift_model(tmp_path, float("nan"))
    done = run("evaluate", "--pairs", pairs, "--results", f"x={theirs}", "--model", fails)
    faults = ("0_out.png is 64x40", "1_out.png is turned", "2_out.png: the file is empty")
    assert_refused(done, *faults, "3_out.png: its 16-bit", "4_out.tif")


def test_results_for_other_photos_are_refused(pairs, theirs):
    command = ("evaluate", "--pairs", pairs, "--results", f"x={theirs}")
    (theirs / "4_out.png").unlink()
    save(theirs / "figure_4.png", picture(9))
    assert_refused(run(*command), "4.png has no result: figure_4.png")
    for number in range(5):
        save(theirs / f"{number}_out.png", picture((number + 1) % 5))
    assert_refused(run(*command), "0_out.png shows another photo")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--pairs {} --results {}", "NAME=DIR"),
        ("--pairs {} --results a={} --results a={}", "two folders are named 'a'"),
        ("--pairs {} --results input={}", "already named 'input'"),
        ("--pairs {} --results clahe={} --model clahe", "already named 'clahe'"),
        ("--pairs {} --results a={}", "clear/0.png and hazy/0.png"),
        ("--dataset {} --results a={}", "goes with --pairs or --images"),
    ],
)
def test_wrong_options_are_explained(pairs, options, message):
    assert_refused(run("evaluate", *options.replace("{}", str(pairs)).split()), message)
