"""What a suite is given, and what it reports."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from clearway_models.errors import ClearwayError

MAX_SIDE = 16384


class Size(NamedTuple):
    width: int
    height: int

    def __str__(self) -> str:
        return f"{self.width}x{self.height}"

    @classmethod
    def parse(cls, text: str) -> "Size":
        match = re.fullmatch(r"([1-9]\d{0,8})x([1-9]\d{0,8})", text)
        if not match or max(map(int, match.groups())) > MAX_SIDE:
            raise ClearwayError(f"size '{text}' must be WIDTHxHEIGHT, each from 1 to {MAX_SIDE}")
        return cls(int(match[1]), int(match[2]))


@dataclass(frozen=True)
class Settings:
    device: str
    models: list[str]
    peers: list[str]
    compiled_peers: list[str]
    compile: bool
    sizes: list[Size]  # Smallest first: a process's peak memory only rises.
    seconds: float  # How long to go on repeating one measurement.
    photos: int
    samples: int
    run_seconds: float  # How long each training run should be.


@dataclass(frozen=True)
class Row:
    subject: str
    case: str
    milliseconds: float  # The median.
    runs: int
    peak_mb: float | None  # GPU memory for work on a GPU, otherwise the whole process's.
    notes: dict[str, float] = field(default_factory=dict)

    def __str__(self) -> str:
        peak = "" if self.peak_mb is None else f"{self.peak_mb:.0f} MB"
        notes = ", ".join(f"{name} {value:.3g}" for name, value in self.notes.items())
        timing = f"{self.milliseconds:10.2f} ms {self.runs:5} runs {peak:>9}"
        return f"{self.subject:30} {self.case:14} {timing}  {notes}".rstrip()
