"""Bilinear resizing as a matrix, for what `interpolate` cannot do or does slowly."""

import torch
from torch import Tensor


def bilinear_weights(centres: Tensor, knots: int) -> Tensor:
    """(len(centres), knots): how to mix a row of values at places from 0 to 1 along it."""
    places = (centres * knots - 0.5).clamp(0, knots - 1)
    return (1 - (places[:, None] - torch.arange(knots, device=centres.device)).abs()).relu()
