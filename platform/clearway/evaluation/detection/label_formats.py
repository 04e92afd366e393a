"""Parsers for VOC, YOLO and COCO label files."""

import json
import math
import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from xml.etree import ElementTree

from clearway.config.parsing import parse_yaml
from clearway.evaluation.detection.boxes import Box
from clearway.runtime import storage
from clearway_models.errors import ClearwayError

Size = tuple[float, float]  # Width, height.


@dataclass
class Labels:
    """One photo's objects, with the photo's size as the file states it (zero if it does not)."""

    source: str
    size: Size
    boxes: list[Box] = field(default_factory=list)


def read_voc(uri: str) -> Labels:
    with _parsing(uri, "VOC labels"):
        root = ElementTree.fromstring(storage.read_bytes(uri))
        if root.tag != "annotation":
            raise ValueError(f"it starts with <{root.tag}>, not <annotation>")
        width, height = (float(root.findtext(f"size/{side}") or 0) for side in ("width", "height"))
        return Labels(uri, (width, height), [_voc_box(item) for item in root.findall("object")])


def read_yolo(uri: str, classes: Mapping[int, str], size: Size, poses: bool) -> Labels:
    """With `poses`, what follows a box is its keypoints, which would pass for a polygon."""
    labels = Labels(uri, size)
    for number, line in enumerate(_lines(uri), 1):
        if line.strip():
            with _parsing(f"{uri}, line {number}", "a YOLO label"):
                labels.boxes.append(_yolo_box(line.split()[: 5 if poses else None], classes, size))
    return labels


def read_yolo_classes(uri: str) -> dict[int, str]:
    """Class names by number, from a name a line or from the `names` of a YAML file."""
    with _parsing(uri, "YOLO class names"):
        if uri.lower().endswith((".yaml", ".yml")):
            # Every value stays text: a class may be called `no`.
            document = parse_yaml(storage.read_bytes(uri), uri, typed=False) or {}
            names = document["names"]
        else:
            names = "\n".join(_lines(uri)).strip().splitlines()
        if not names or isinstance(names, str):
            raise ValueError("it lists no classes")
        numbered = names.items() if isinstance(names, dict) else enumerate(names)
        return {int(number): name.strip() for number, name in numbered if name.strip()}


def is_yaml_with(uri: str, key: str) -> bool:
    """Without parsing it, since the YAML files near a data set may be anything."""
    start = rf"""["']?{key}["']?\s*:""".encode()
    is_yaml = uri.lower().endswith((".yaml", ".yml"))
    return is_yaml and any(
        re.match(start, line)
        for line in storage.read_bytes(uri).removeprefix(BOM_UTF8).splitlines()
    )


def read_coco(uri: str) -> list[tuple[str, Labels]]:
    """Each photo's file name and labels."""
    with _parsing(uri, "COCO labels"):
        document = json.loads(storage.read_bytes(uri))
        classes = {str(entry["id"]): entry["name"].strip() for entry in document["categories"]}
        photos: dict[str, tuple[str, Labels]] = {}
        for entry in document["images"]:
            if str(entry["id"]) in photos:
                raise ValueError(f"two images have the id {entry['id']}")
            size = float(entry.get("width") or 0), float(entry.get("height") or 0)
            photos[str(entry["id"])] = entry["file_name"].replace("\\", "/"), Labels(uri, size)
        for number, entry in enumerate(document["annotations"], 1):
            with _parsing(f"{uri}, annotation {number}", "a COCO label"):
                left, top, width, height = map(float, entry["bbox"])
                label, crowd = classes[str(entry["category_id"])], int(entry.get("iscrowd") or 0)
                box = Box(label, left, top, left + width, top + height, ignored=bool(crowd))
                photos[str(entry["image_id"])][1].boxes.append(_checked(box))
        return list(photos.values())


def _voc_box(item: ElementTree.Element) -> Box:
    def text(path: str) -> str:
        if value := (item.findtext(path) or "").strip():
            return value
        raise ValueError(f"an <object> has no {path}")

    left, top, right, bottom = (
        float(text(f"bndbox/{n}")) for n in ("xmin", "ymin", "xmax", "ymax")
    )
    difficult = (item.findtext("difficult") or "").strip().lower() in ("1", "true")
    return _checked(Box(text("name"), left, top, right, bottom, ignored=difficult))


def _yolo_box(words: list[str], classes: Mapping[int, str], size: Size) -> Box:
    number, *values = map(float, words)
    line = " ".join(words)[:80]
    if len(values) < 4 or len(values) % 2:
        raise ValueError(f"expected 'class x y width height' or a polygon's points, found '{line}'")
    if not number.is_integer() or int(number) not in classes:
        raise ValueError(f"class {number:g} has no name among the {len(classes)}, counted from 0")
    if not all(map(math.isfinite, values)):
        raise ValueError(f"'{line}' holds a value that is no number")
    if max(values) > 1.01:
        raise ValueError("coordinates must be fractions of the photo's size, not pixels")
    across, down = [x * size[0] for x in values[::2]], [y * size[1] for y in values[1::2]]
    if len(values) > 4:  # An outline or a turned box counts as the upright box around it.
        return Box(classes[int(number)], min(across), min(down), max(across), max(down))
    (x, width), (y, height) = across, down
    corners = x - width / 2, y - height / 2, x + width / 2, y + height / 2
    return _checked(Box(classes[int(number)], *corners))


def _checked(box: Box) -> Box:
    if not (0 <= box.width < math.inf and 0 <= box.height < math.inf):
        raise ValueError(f"a '{box.label}' box measures {box.width:g} by {box.height:g}")
    return box


def _lines(uri: str) -> list[str]:
    with _parsing(uri, "UTF-8 text"):
        return storage.read_bytes(uri).decode("utf-8-sig").splitlines()


@contextmanager
def _parsing(place: str, expected: str) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise ClearwayError(f"{place}: not {expected}: {error} is missing") from error
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        SyntaxError,
        RecursionError,
        OverflowError,
    ) as error:
        raise ClearwayError(f"{place}: not {expected}: {error}") from error
