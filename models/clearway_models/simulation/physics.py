"""The papers' equations. Images are (N, 3, H, W) in [0, 1]."""

import torch
from torch import Tensor
from torch.nn import functional as F

BRIGHTEST_SHARE = 0.001
GROUP = 32


def power(image: Tensor, exponent: Tensor | float) -> Tensor:
    """`image ** exponent`, with what is below zero as zero. On a CPU, `**` is slower."""
    return image.clamp(min=1e-12).log_().mul_(exponent).exp_()


def darken(image: Tensor, alpha: Tensor, beta: Tensor, gamma: Tensor) -> Tensor:
    """beta * (alpha * I) ** gamma"""
    return power(image, gamma).mul_(beta * alpha**gamma)


def transmission(depth: Tensor, scattering: Tensor) -> Tensor:
    """t = exp(-scattering * depth)"""
    return torch.exp(-scattering * depth)


def add_haze(image: Tensor, transmitted: Tensor, airlight: Tensor) -> Tensor:
    """I * t + A * (1 - t)"""
    return torch.lerp(airlight, image, transmitted)


def _kth_largest(values: Tensor, k: int) -> Tensor:
    """Of each row. The k largest lie in the k groups with the largest peaks, so few are sorted."""
    groups = F.pad(values, [0, -values.shape[1] % GROUP], value=-1).unflatten(1, (GROUP, -1))
    best = groups.amax(1, keepdim=True).topk(k, sorted=False).indices
    candidates = groups.gather(2, best.expand(-1, GROUP, -1)).flatten(1)
    return candidates.topk(k, sorted=False).values.amin(1)


def brightest_colour(image: Tensor) -> Tensor:
    """The mean colour of the brightest 0.1% of pixels, as (N, 3, 1, 1)."""
    brightness = image.sum(1, keepdim=True)
    count = max(1, round(BRIGHTEST_SHARE * image.shape[2] * image.shape[3]))
    # A threshold takes ties together, so the order that a device finds them in does not matter.
    least = _kth_largest(brightness.flatten(1), count)
    chosen = (brightness >= least.view(-1, 1, 1, 1)).float()
    return (image * chosen).sum((2, 3), keepdim=True) / chosen.sum((2, 3), keepdim=True)
