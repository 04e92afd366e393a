"""Stages apply to some samples only. A CPU skips those that no sample of the batch has drawn.

A GPU runs them all, since asking which were drawn would make the host wait for it.
"""

import torch
from torch import Tensor


def anyone(chosen: Tensor) -> bool:
    """False only if it is known that no sample is chosen."""
    return not chosen.is_cpu or bool(chosen.any())


def choose(chosen: Tensor, these: Tensor, others: Tensor) -> Tensor:
    """`torch.where`, but the result may be one of its arguments, and have that one's shape."""
    if not anyone(chosen):
        return others
    return torch.where(chosen, these, others) if anyone(~chosen) else these


def needed_by(chosen: Tensor, planes: Tensor) -> Tensor:
    """One pixel stands in where nobody is chosen: the stage must still take its draws."""
    return planes if anyone(chosen) else planes[:, :, :1, :1]
