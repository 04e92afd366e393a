"""Stages apply to some samples only. A CPU skips those that no sample of the batch has drawn.

A GPU runs them all, since asking which were drawn would make the host wait for it.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from clearway_models.simulation.draws import Draws


def anyone(chosen: Tensor) -> bool:
    """False only if it is known that no sample is chosen."""
    return not chosen.is_cpu or bool(chosen.any())


def _everyone(chosen: Tensor) -> bool:
    """True only if it is known that every sample is chosen."""
    return chosen.is_cpu and bool(chosen.all())


def choose(chosen: Tensor, these: Tensor, others: Tensor) -> Tensor:
    """`torch.where`, but the result may be one of its arguments, and have that one's shape."""
    if not anyone(chosen):
        return others
    return these if _everyone(chosen) else torch.where(chosen, these, others)


def _rows_of(value: Any, rows: Tensor) -> Any:
    if isinstance(value, Draws):
        return value.of_rows(rows)
    return value.index_select(0, rows) if isinstance(value, Tensor) else value


def apply_together(
    chosen: Tensor, stage: Callable[..., Sequence[Tensor]], images: Sequence[Tensor], *rest: Any
) -> list[Tensor]:
    """`stage(images, *rest)` for the chosen samples, and `images` for the others."""
    if not anyone(chosen):
        return list(images)
    if not chosen.is_cpu or _everyone(chosen):
        results = stage(images, *rest)
        return [choose(chosen, new, old) for new, old in zip(results, images, strict=True)]
    rows = chosen.flatten().nonzero()[:, 0]
    results = stage([_rows_of(each, rows) for each in images], *(_rows_of(x, rows) for x in rest))
    return [old.index_copy(0, rows, new) for new, old in zip(results, images, strict=True)]


def apply(chosen: Tensor, stage: Callable[..., Tensor], image: Tensor, *rest: Any) -> Tensor:
    """`stage(image, *rest)` for the chosen samples, and `image` for the others."""
    return apply_together(chosen, lambda one, *more: [stage(*one, *more)], [image], *rest)[0]
