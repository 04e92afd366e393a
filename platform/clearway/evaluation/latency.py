"""How long a model takes to restore one frame on this machine."""

import statistics
import time

import numpy as np

from clearway.evaluation.chain import Restore

WARM_UP_RUNS, TIMED_RUNS = 2, 5


def median_latency_ms(restore: Restore, width: int, height: int) -> float:
    """From array to array, so a GPU's copies and its waiting are included."""
    frame = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
    seconds = []
    for _ in range(WARM_UP_RUNS + TIMED_RUNS):
        start = time.perf_counter()
        restore(frame)
        seconds.append(time.perf_counter() - start)
    return 1000 * statistics.median(seconds[WARM_UP_RUNS:])
