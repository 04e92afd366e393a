"""How long a frame of some size takes. Importing this does not import torch."""

import re
import statistics
import time
from collections.abc import Callable
from typing import NamedTuple

from clearway_models.errors import ClearwayError

MIN_RUNS, MAX_RUNS = 3, 1000
MAX_SIDE = 16384


class Size(NamedTuple):
    width: int
    height: int

    def __str__(self) -> str:
        return f"{self.width}x{self.height}"

    @classmethod
    def parse(cls, text: str, option: str = "--size", max_side: int = MAX_SIDE) -> "Size":
        match = re.fullmatch(r"([1-9]\d{0,8})[xX]([1-9]\d{0,8})", text)
        if not match or max(map(int, match.groups())) > max_side:
            raise ClearwayError(
                f"{option} {text}: expected WIDTHxHEIGHT, each from 1 to {max_side}"
            )
        return cls(int(match[1]), int(match[2]))


def median_ms(
    work: Callable[[], object],
    seconds: float,
    device: str = "cpu",
    warm_up: int = 1,
    runs: int = MIN_RUNS,
) -> tuple[float, int]:
    """The median time of `work`, waiting for the device each time, and the number of runs."""

    def once() -> float:
        started = time.perf_counter()
        work()
        if device != "cpu":
            import torch

            torch.cuda.synchronize(device)
        return time.perf_counter() - started

    for _ in range(warm_up):
        once()
    times: list[float] = []
    while len(times) < runs or (sum(times) < seconds and len(times) < MAX_RUNS):
        times.append(once())
    return 1000 * statistics.median(times), len(times)
