"""What a suite is given, and what it reports."""

from dataclasses import dataclass, field

from clearway.runtime.timing import Size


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
