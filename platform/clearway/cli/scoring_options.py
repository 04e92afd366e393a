"""The options that `evaluate` and `promote` share, and the data that they name."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from typer import Option

from clearway_models.errors import ClearwayError

if TYPE_CHECKING:
    import torch

    from clearway.evaluation.cases import CaseSet
    from clearway.evaluation.detection.task import DetectionOptions

DEFAULT_DETECTOR = "facebook/detr-resnet-50"

Pairs = Annotated[str | None, Option(metavar="DIR", help="A folder holding hazy/ and clear/.")]
CropTruth = Annotated[
    bool, Option("--crop-truth", help="Use the centre of a clear photo that has an extra border.")
]
Dataset = Annotated[
    str | None, Option(metavar="URI", help="A simulated dataset; its validation split is scored.")
]
Images = Annotated[str | None, Option(metavar="DIR", help="Photos without ground truth.")]
Boxes = Annotated[
    str | None, Option(metavar="DIR", help="VOC, YOLO or COCO labels for --images: scores mAP50.")
]
Detector = Annotated[str, Option(metavar="NAME", help="A Hugging Face detector, or its folder.")]
DetectorSize = Annotated[
    int | None,
    Option(min=32, metavar="PIXELS", help="The short side that the detector sees, if not its own."),
]
Classes = Annotated[
    list[str] | None, Option(metavar="A,B", help="Classes to score. By default, all with labels.")
]
ClassMap = Annotated[
    list[str] | None, Option(metavar="OLD=NEW", help="Rename a class in labels and detections.")
]
Device = Annotated[
    str | None,
    Option(metavar="NAME", help="cpu, cuda or cuda:N. By default, a GPU if there is one."),
]


def listed(values: Sequence[str] | None) -> list[str]:
    """The items of an option that may be repeated, or given as a list with commas."""
    return [item.strip() for value in values or () for item in value.split(",") if item.strip()]


def assignments(option: str, values: Sequence[str] | None) -> dict[str, str]:
    found = {}
    for item in listed(values):
        key, _, value = (part.strip() for part in item.partition("="))
        if not key or not value:
            raise ClearwayError(f"{option} {item}: expected two parts joined by '='")
        found[key] = value
    return found


def detection_options(
    detector: str, size: int | None, classes: list[str] | None, class_map: list[str] | None
) -> "DetectionOptions":
    from clearway.evaluation.detection.task import DetectionOptions

    return DetectionOptions(detector, size, listed(classes), assignments("--class-map", class_map))


def open_data(
    pairs: str | None,
    dataset: str | None,
    images: str | None,
    boxes: str | None,
    detection: "DetectionOptions",
    device: "torch.device",
    crop_truth: bool,
) -> "CaseSet":
    from clearway.evaluation.cases import dataset_cases, pair_cases, photo_cases
    from clearway.evaluation.detection.task import labelled_cases

    if sum(map(bool, (pairs, dataset, images))) != 1:
        raise ClearwayError("give exactly one of --pairs, --dataset and --images")
    if boxes and not images:
        raise ClearwayError("--boxes goes with --images")
    if images:
        return labelled_cases(images, boxes, detection, device) if boxes else photo_cases(images)
    return pair_cases(pairs, crop_truth) if pairs else dataset_cases(str(dataset))
