"""The options that `evaluate` and `promote` share, and the data that they name."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from typer import Option

from clearway_models.errors import ClearwayError

if TYPE_CHECKING:
    from clearway.evaluation.cases import ReadOptions, Source

DEFAULT_DETECTOR = "facebook/detr-resnet-50"

Pairs = Annotated[str | None, Option(metavar="DIR", help="A folder holding hazy/ and clear/.")]
CropTruth = Annotated[
    bool, Option("--crop-truth", help="Use the centre of a clear photo that has an extra border.")
]
Dataset = Annotated[
    str | None, Option(metavar="URI", help="A simulated dataset; its validation split is scored.")
]
Recordings = Annotated[
    str | None,
    Option(metavar="DIR", help="A fixed camera's videos or frames, with clear and foggy days."),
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


def named_folders(values: Sequence[str] | None) -> dict[str, str]:
    """Of `--results`. Unlike in `assignments`, a comma is part of the name or the path."""
    found: dict[str, str] = {}
    for item in values or ():
        name, _, folder = item.partition("=")
        if not (name := name.strip()) or not folder or "://" in name:
            raise ClearwayError(f"--results {item}: expected a name and a folder, as NAME=DIR")
        if name in found:
            raise ClearwayError(f"--results: two folders are named '{name}'")
        found[name] = folder
    return found


def read_options(
    crop_truth: bool,
    detector: str,
    size: int | None,
    classes: list[str] | None,
    class_map: list[str] | None,
) -> "ReadOptions":
    from clearway.evaluation.cases import ReadOptions
    from clearway.evaluation.detection.task import DetectionOptions

    renames = assignments("--class-map", class_map)
    return ReadOptions(crop_truth, DetectionOptions(detector, size, listed(classes), renames))


def one_source(boxes: str | None, **kinds: str | None) -> "Source":
    """`kinds` has each option that names a kind of data."""
    from clearway.evaluation.cases import Source

    given = [Source(kind, uri, boxes) for kind, uri in kinds.items() if uri]
    if len(given) != 1:
        raise ClearwayError(f"give exactly one of {', '.join(f'--{kind}' for kind in kinds)}")
    if boxes and given[0].kind != "images":
        raise ClearwayError("--boxes goes with --images")
    return given[0]
