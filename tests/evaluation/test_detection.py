import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from clearway.evaluation.cases import labelled_cases
from clearway.evaluation.detection.boxes import Box
from clearway.evaluation.detection.precision import Matches
from clearway.evaluation.detection.task import DetectionOptions
from clearway.evaluation.scoring import score
from evaluation.samples import run, scores, write_labelled, write_voc
from support import assert_refused

CAR, ELSEWHERE = Box("car", 0, 0, 10, 10), Box("car", 50, 50, 60, 60)


@pytest.fixture
def options(tmp_path, detector):
    images, boxes = write_labelled(tmp_path)
    return ["--images", images, "--boxes", boxes, "--detector", detector, "--model", "clahe"]


def test_average_precision_by_hand():
    detected = [[ELSEWHERE._replace(confidence=0.9)], [CAR._replace(confidence=0.8)]]
    matches = Matches([[CAR], [CAR]], detected, ["car", "bus"])
    car, bus = matches.average_precision(np.arange(2))
    assert car == pytest.approx(50 * 51 / 101)  # Precision 1/2 at 51 of COCO's 101 recalls.
    assert np.isnan(bus)
    assert [matches.confidences(0), matches.confidences(1)] == [[(CAR, 0)], [(CAR, 0.8)]]
    assert [matches.unlabelled(0), matches.unlabelled(1)] == [detected[0], []]


def test_an_ignored_object_is_neither_hit_nor_miss():
    labelled = [[CAR, ELSEWHERE._replace(ignored=True)]]
    for detected in ([CAR], [ELSEWHERE, CAR._replace(confidence=0.6)]):
        matches = Matches(labelled, [detected], ["car"])
        assert matches.average_precision(np.arange(1)) == pytest.approx([100])
        assert matches.confidences(0) == [(CAR, detected[-1].confidence)]


def test_a_resample_scores_as_those_photos_would_afresh():
    random = np.random.default_rng(0)
    labelled = [[CAR] * (photo % 3) for photo in range(8)]
    detected = [
        [b._replace(confidence=random.random()) for b in (CAR, ELSEWHERE)] for _ in range(8)
    ]
    matches = Matches(labelled, detected, ["car"])
    for drawn in (random.integers(8, size=size) for size in (5, 8, 12)):
        afresh = Matches([labelled[n] for n in drawn], [detected[n] for n in drawn], ["car"])
        expected = afresh.average_precision(np.arange(len(drawn)))
        assert matches.average_precision(drawn) == pytest.approx(expected)


def test_map50_by_class_from_a_real_detector(options):
    result = scores(*options, "--detector-size", 32)
    assert result["map50"] == result["map50_input"] == pytest.approx(50)
    by_class = {k: v["ap50"]["clahe"] for k, v in result["detection"]["classes"].items()}
    assert by_class == pytest.approx({"car": 100, "person": 0})
    row = result["rows"][1]
    assert row["scores"]["map50"]["low"] < row["scores"]["map50"]["high"]
    assert row["gains"]["map50"] == {"value": 0, "low": 0, "high": 0}  # Paired, so no spread.


def test_the_detector_sees_each_models_own_output(tmp_path, detector):
    images, boxes = write_labelled(tmp_path)
    data = labelled_cases(str(images), str(boxes), DetectionOptions(detector), torch.device("cpu"))
    # Halving the picture moves the detector's box off the car.
    models = {"same": np.copy, "halved": lambda pixels: pixels[:24, :32].copy()}
    evaluation = score(models, data, ["map50"], torch.device("cpu"))
    assert evaluation.change("same", "map50")["value"] == 0
    assert evaluation.change("halved", "map50")["value"] == pytest.approx(-50)


def test_classes_are_renamed_or_chosen(options, tmp_path):
    write_voc(tmp_path / "voc/0.xml", [("Delivery_Van", 16, 12, 48, 36)])
    assert_refused(run("evaluate", *options), "no class 'delivery van'", "--class-map")
    renamed = scores(*options, "--class-map", "delivery van=car", "--classes", "car")
    assert renamed["map50"] == pytest.approx(100)
    assert_refused(run("evaluate", *options, "--classes", "persn"), "did you mean 'person'")


def test_a_detector_without_its_head_is_refused(options, detector, tmp_path):
    headless = shutil.copytree(detector, tmp_path / "headless")
    state = load_file(f"{detector}/model.safetensors")
    save_file({k: v for k, v in state.items() if "bbox" not in k}, headless / "model.safetensors")
    assert_refused(run("evaluate", *options, "--detector", headless), headless, "bbox_predictor")


def test_a_pickled_detector_is_never_loaded(options, detector, tmp_path):
    pickled = shutil.copytree(detector, tmp_path / "pickled")
    torch.save(load_file(pickled / "model.safetensors"), pickled / "pytorch_model.bin")
    (pickled / "model.safetensors").unlink()
    assert_refused(run("evaluate", *options, "--detector", pickled), pickled, "safetensors")
