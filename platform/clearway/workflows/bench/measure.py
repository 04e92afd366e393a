"""Memory gauges, and a process for each measurement. Importing this does not import torch."""

import multiprocessing
import resource
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any, TypeVar

from clearway_models.errors import ClearwayError

Result = TypeVar("Result")


def resident_mb(usage: resource.struct_rusage) -> float:
    return usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def peak_mb(device: str = "cpu") -> float:
    """The most that this process has held, on `device`."""
    if device == "cpu":
        return resident_mb(resource.getrusage(resource.RUSAGE_SELF))
    import torch

    return torch.cuda.max_memory_allocated(device) / 1e6


def isolated(function: Callable[..., Result], *arguments: Any) -> Result:
    """Call `function` in a new process, so that no subject inherits another's memory or caches."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        try:
            return process.submit(function, *arguments).result()
        except BrokenProcessPool as error:
            raise ClearwayError("a measurement was killed; it may be out of memory") from error
