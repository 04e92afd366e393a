"""Labelled and detected objects, and one vocabulary for their classes."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from clearway_models.errors import ClearwayError, suggestion

CONFIDENT = 0.5  # From here on, a detection's object counts as found.


class Box(NamedTuple):
    """Corners are in pixels of the upright photo."""

    label: str
    left: float
    top: float
    right: float
    bottom: float
    confidence: float = 1.0
    ignored: bool = False  # VOC's "difficult" or COCO's "crowd": neither a hit nor a miss.

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top


class Sighting(NamedTuple):
    """A labelled object, with the detector's confidence in it before and after restoring."""

    box: Box
    before: float
    after: float

    @property
    def fate(self) -> str:
        if self.after >= CONFIDENT:
            return "found" if self.before >= CONFIDENT else "gained"
        return "lost" if self.before >= CONFIDENT else "missed"


# Pascal VOC's and road data sets' names for COCO's classes.
SYNONYMS = {
    "aeroplane": "airplane",
    "diningtable": "dining table",
    "motorbike": "motorcycle",
    "pedestrian": "person",
    "people": "person",
    "pottedplant": "potted plant",
    "sofa": "couch",
    "tvmonitor": "tv",
}


class Vocabulary:
    """Ignores case and separators, and applies synonyms and then the user's renames."""

    def __init__(self, renames: Mapping[str, str]) -> None:
        self.renames = {_plain(old): _plain(new) for old, new in renames.items()}

    def name(self, label: str) -> str:
        return self.renames.get(_plain(label), _plain(label))

    def translate(self, boxes: Iterable[Box], classes: Collection[str]) -> list[Box]:
        """The boxes of `classes`, under their shared names."""
        renamed = (box._replace(label=self.name(box.label)) for box in boxes)
        return [box for box in renamed if box.label in classes]

    def scored_classes(
        self, labelled: Iterable[Box], detectable: Iterable[str], wanted: Iterable[str]
    ) -> list[str]:
        """The `wanted` classes, or else all that are labelled. The detector must know each."""
        present = {self.name(box.label) for box in labelled if not box.ignored}
        if not present:
            raise ClearwayError("the labels hold no object to detect")
        classes = sorted({self.name(label) for label in wanted} or present)
        known = {self.name(label) for label in detectable}
        for label in classes:
            if label not in present:
                raise ClearwayError(
                    f"no label has the class '{label}'; {suggestion(label, present)}"
                )
        if unknown := [label for label in classes if label not in known]:
            raise ClearwayError(
                f"the detector has no class {', '.join(map(repr, unknown))}. Rename with "
                f"--class-map '{unknown[0]}=CLASS', or choose what to score with --classes. "
                f"It knows: {', '.join(sorted(known))}"
            )
        return classes


def _plain(label: str) -> str:
    spelled = re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFKC", label)).strip().casefold()
    return SYNONYMS.get(spelled, spelled)
