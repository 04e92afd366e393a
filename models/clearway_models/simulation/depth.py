"""Depth on Clearway's one scale, which is RESIDE's: the papers' scattering ranges assume it."""

import torch
from torch import Tensor

from clearway_models.simulation.arithmetic import kth_largest

NEAR, FAR = 1.3, 8.7
ON_PICTURE = 0.0  # The depth of a caption or a bar, which no air lies before.


def from_disparity(disparity: Tensor) -> Tensor:
    """Depth from an (N, 1, H, W) map that grows toward the camera, in any unit and offset.

    Its 1st and 99th percentiles go to FAR and NEAR, linearly in disparity.
    """
    tail = disparity[0].numel() // 100 + 1
    low, high = -kth_largest(-disparity, tail), kth_largest(disparity, tail)
    nearness = torch.where(high > low, (disparity - low) / (high - low), 0.35).clamp(0, 1)
    return 1 / (1 / FAR + nearness * (1 / NEAR - 1 / FAR))


def sky_mask(depth: Tensor) -> Tensor:
    """1 at the far end of the scale, fading to 0 before it."""
    return ((depth - 6.5) / 1.7).clamp(0, 1)


def mark_mask(depth: Tensor) -> Tensor:
    """1 where depth is ON_PICTURE, with a soft rim where a view has blended it with the scene."""
    return (1 - depth / 0.5).clamp_(0, 1)
