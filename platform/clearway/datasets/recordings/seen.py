"""Which stretches of the recordings a model learnt from, so that it is never judged on them."""

import hashlib
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Literal

from pydantic import BaseModel

from clearway.datasets.recordings.frames import Frame, Kind
from clearway.datasets.recordings.sorting import grouped

FORMAT_VERSION = 1


class Stretch(BaseModel, frozen=True):
    camera: str
    day: str
    between: tuple[float, float] | None = None  # By `Frame.clock`. None is the whole day.

    def holds(self, frame: Frame) -> bool:
        if frame.clock is None or (frame.camera, frame.day) != (self.camera, self.day):
            return False
        return self.between is None or self.between[0] <= frame.clock <= self.between[1]


def checksum(frame: Frame) -> str:
    return hashlib.sha256(frame.thumbnail.tobytes()).hexdigest()[:16]


class Seen(BaseModel):
    format: Literal["recordings"] = "recordings"
    version: int = FORMAT_VERSION
    stretches: list[Stretch] = []
    frames: list[str] = []  # Checksums, which hold when a file is renamed.
    corrections: dict[str, Kind] = {}  # Where the user overruled the sorting.

    @classmethod
    def of(cls, frames: Sequence[Frame], corrections: dict[str, Kind]) -> "Seen":
        stretches = []
        timed = [frame for frame in frames if frame.clock is not None]
        for (camera, day), own in grouped(timed, lambda f: (f.camera, f.day)).items():
            own.sort(key=lambda frame: frame.clock or 0)
            for held_out, run in groupby(own, lambda frame: frame.held_out):
                clocks = [frame.clock or 0 for frame in run]
                between = None if len(clocks) == len(own) else (clocks[0], clocks[-1])
                stretches += [] if held_out else [Stretch(camera=camera, day=day, between=between)]
        trained = [checksum(frame) for frame in frames if not frame.held_out]
        return cls(stretches=stretches, frames=trained, corrections=corrections)

    @classmethod
    def together(cls, records: Iterable["Seen"]) -> "Seen":
        total = cls()
        for each in records:
            total.stretches += each.stretches
            total.frames += each.frames
            total.corrections = each.corrections | total.corrections
        return total

    def unseen(self, frames: Sequence[Frame]) -> list[Frame]:
        known = set(self.frames)
        fresh = [frame for frame in frames if checksum(frame) not in known]
        return [f for f in fresh if not any(each.holds(f) for each in self.stretches)]
