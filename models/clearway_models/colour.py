"""Colour arithmetic that networks and the simulation share."""

import torch
from torch import Tensor


def luma(image: Tensor) -> Tensor:
    """BT.601 brightness, (N, 1, H, W)."""
    red, green, blue = image.split(1, 1)
    return 0.299 * red + 0.587 * green + 0.114 * blue


def lifted(image: Tensor, gain: Tensor) -> Tensor:
    """g x / (1 + (g - 1) x): shadows grow by `gain`, while black and white stay as they are."""
    return image / torch.addcmul(1 / gain, image, 1 - 1 / gain)
