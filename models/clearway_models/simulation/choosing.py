"""Stages apply to some samples only. A CPU skips those that no sample of the batch has drawn.

A GPU runs them all, since asking which were drawn would make the host wait for it.
"""

from collections.abc import Callable

import torch
from torch import Tensor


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


def apply(chosen: Tensor, stage: Callable[..., Tensor], image: Tensor, *rest: Tensor) -> Tensor:
    """`stage(image, *rest)` for the chosen samples, and `image` for the others."""
    if not anyone(chosen):
        return image
    if not chosen.is_cpu or _everyone(chosen):
        return choose(chosen, stage(image, *rest), image)
    rows = chosen.flatten().nonzero()[:, 0]
    return image.index_copy(
        0, rows, stage(*(each.index_select(0, rows) for each in (image, *rest)))
    )


def needed_by(chosen: Tensor, planes: Tensor) -> Tensor:
    """One pixel stands in where nobody is chosen: the stage must still take its draws."""
    return planes if anyone(chosen) else planes[:, :, :1, :1]
