"""A labelled or detected object."""

from typing import NamedTuple

CONFIDENT = 0.5  # From here on a detection is drawn, and its object counts as found.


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
