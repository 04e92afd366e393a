"""Colour arithmetic that networks and the simulation share."""

from torch import Tensor


def luma(image: Tensor) -> Tensor:
    """BT.601 brightness, (N, 1, H, W)."""
    red, green, blue = image.split(1, 1)
    return 0.299 * red + 0.587 * green + 0.114 * blue
