"""95% intervals from resampling whole scenes, since photos of one scene are not independent."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import TypedDict

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, stdtrit

RESAMPLES = 1000


class Estimate(TypedDict):
    value: float
    low: float | None  # None where one scene is all there is.
    high: float | None


def replicate(statistic: Callable[[np.ndarray], ArrayLike], scenes: Sequence[str]) -> np.ndarray:
    """`statistic(indices)` of all the photos, then of each resample.

    The same scenes always give the same resamples, so the difference of two results is paired.
    """
    members = defaultdict(list)
    for index, scene in enumerate(scenes):
        members[scene].append(index)
    groups = [np.array(indices) for indices in members.values()]
    random = np.random.default_rng(0)
    replicates = [statistic(np.arange(len(scenes)))]
    for _ in range(RESAMPLES if len(groups) > 1 else 0):
        drawn = random.integers(len(groups), size=len(groups))
        replicates.append(statistic(np.concatenate([groups[group] for group in drawn])))
    return np.array(replicates)


def estimate(replicates: np.ndarray, scenes: int) -> Estimate:
    """A value and its percentile interval. Resamples on which it is undefined do not count."""
    value = float(replicates[0])
    if len(replicates) == 1:
        return Estimate(value=value, low=None, high=None)
    # The plain 2.5% is too narrow for few scenes, as the normal's is beside Student's t.
    tail = ndtr(np.sqrt(scenes / (scenes - 1)) * stdtrit(scenes - 1, 0.025))
    low, high = np.nanquantile(replicates[1:], [tail, 1 - tail])
    return Estimate(value=value, low=float(low), high=float(high))
