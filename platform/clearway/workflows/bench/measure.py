"""What a suite is given and reports, and its gauges. Importing this does not import torch."""

import multiprocessing
import platform
import resource
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from clearway.runtime.timing import Size
from clearway_models.errors import ClearwayError


@dataclass(frozen=True)
class Settings:
    device: str
    models: list[str]
    compile: bool
    sizes: list[Size]  # Smallest first: a process's peak memory only rises.
    seconds: float  # How long to go on repeating one measurement.
    photos: int
    peers: Sequence[str] = ()
    compiled_peers: Sequence[str] = ()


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


class Cost(NamedTuple):
    wall: float
    cpu: float


def costed[Result](work: Callable[[], Result]) -> tuple[Result, Cost]:
    wall, cpu = time.perf_counter(), time.process_time()
    result = work()
    return result, Cost(time.perf_counter() - wall, time.process_time() - cpu)


def resident_mb(usage: resource.struct_rusage) -> float:
    return usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def peak_mb(device: str = "cpu") -> float:
    """The most that this process has held, on `device`."""
    if device == "cpu":
        return resident_mb(resource.getrusage(resource.RUSAGE_SELF))
    import torch

    return torch.cuda.max_memory_allocated(device) / 1e6


def isolated[Result](function: Callable[..., Result], *arguments: Any) -> Result:
    """Call `function` in a new process, so that no subject inherits another's memory or caches."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        try:
            return process.submit(function, *arguments).result()
        except BrokenProcessPool as error:
            raise ClearwayError("a measurement was killed; it may be out of memory") from error


def describe(device: str | None) -> dict[str, Any]:
    import torch
    from joblib import cpu_count

    from clearway.runtime.devices import choose_device

    chosen = choose_device(device)
    return {
        "device": str(chosen),
        "gpu": torch.cuda.get_device_name(chosen) if chosen.type == "cuda" else None,
        "cpu": f"{platform.machine()} {torch.backends.cpu.get_cpu_capability()}",
        "cores": cpu_count(),
        "threads": torch.get_num_threads(),
        "torch": str(torch.__version__),
    }
