"""How long a run is, which stage a step is in, and its learning rate."""

import math
from collections.abc import Sequence
from itertools import accumulate

from clearway.config.schema import Optimizer, Train


def total_steps(train: Train, samples: int) -> int:
    return train.steps or math.ceil(train.epochs * samples / train.batch)


def stage_steps(shares: Sequence[float], steps: int) -> list[range]:
    ends = [min(steps, math.ceil(steps * share)) for share in accumulate(shares)]
    return [range(start, end) for start, end in zip([0, *ends], [*ends[:-1], steps], strict=False)]


def learning_rate(settings: Optimizer, step: int, stage: range) -> float:
    done, length = step - stage.start, len(stage)
    rate = settings.rate * min(1.0, (done + 1) / max(1.0, settings.warmup * length))
    if settings.schedule == "cosine":
        return rate * (1 + math.cos(math.pi * done / length)) / 2
    if settings.schedule == "halving":
        return rate * 0.5 ** math.floor(done / (settings.halve_every * length) + 1e-9)
    return rate
