"""The papers' equations. Images are (N, 3, H, W) in [0, 1]."""

import torch
from torch import Tensor

from clearway_models.simulation.arithmetic import exp, kth_largest, power

BRIGHTEST_SHARE = 0.001


def darken(image: Tensor, alpha: Tensor, beta: Tensor, gamma: Tensor) -> Tensor:
    """beta * (alpha * I) ** gamma"""
    return power(image, gamma).mul_(beta * alpha**gamma)


def transmission(depth: Tensor, scattering: Tensor) -> Tensor:
    """t = exp(-scattering * depth)"""
    return exp(-scattering * depth)


def add_haze(image: Tensor, transmitted: Tensor, airlight: Tensor) -> Tensor:
    """I * t + A * (1 - t)"""
    return torch.lerp(airlight, image, transmitted)


def brightest_colour(image: Tensor) -> Tensor:
    """The mean colour of the brightest 0.1% of pixels, as (N, 3, 1, 1)."""
    red, green, blue = image.split(1, 1)
    brightness = (red + green).add_(blue)
    count = max(1, round(BRIGHTEST_SHARE * image.shape[2] * image.shape[3]))
    # A threshold takes ties together, so the order that a device finds them in does not matter.
    chosen = brightness.ge_(kth_largest(brightness, count))
    return (image * chosen).sum((2, 3), keepdim=True) / chosen.sum((2, 3), keepdim=True)
