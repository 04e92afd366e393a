"""What the default network measures of a thumbnail before it judges it."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

VIEWS = {1: 9, 2: 16}  # Channels, by revision.
FLAT = 0.006  # Below this contrast a thumbnail shows nothing to judge haze by.
MIDDLE_GREY = 0.45
GREY = (0.002, 0.006)  # Over this range of saturation, a picture turns from grey to coloured.


class Reading(NamedTuple):
    views: Tensor
    levels: Tensor
    mean: Tensor
    confidence: Tensor
    shortfall: Tensor  # The log of the gain that would lift the picture to middle grey.


def _mean(planes: Tensor) -> Tensor:
    return planes.mean((2, 3), keepdim=True)


def _local_mean(planes: Tensor) -> Tensor:
    return F.avg_pool2d(F.pad(planes, [2] * 4, mode="replicate"), 5, 1)


def _compressed(values: Tensor) -> Tensor:
    """Linear near zero and logarithmic beyond, so that faint and strong contrast both show."""
    return values.sign() * (values.abs() + 1).log()


def read(small: Tensor, revision: int) -> Reading:
    grey = small.mean(1, keepdim=True)
    weight = torch.ones_like(grey)
    if revision > 1:  # As a camera's meter does, discount what is clipped: it shows no scene.
        weight = (grey * 255).clamp(0.001, 1.0) * ((1 - grey) * 50).clamp(0.001, 1.0)
        weight = weight / _mean(weight)
    mean = _mean(small * weight)
    variances = _mean((small - mean).square() * weight)
    variance = variances.mean(1, keepdim=True)
    # Roots, so that a lamp or a caption does not outweigh a dark scene.
    level = _mean((grey + 1e-4).sqrt() * weight).square()
    shortfall = (MIDDLE_GREY / (level + 0.002)).log().relu() + 0.5

    # Dense haze and darkness leave little contrast, so show it stretched as well.
    stretched = (small - mean) * (variance + 0.03**2).rsqrt()
    views = [4 * small - 2, stretched, (small + 0.02).log() + 1]
    flat: Tensor | float = FLAT
    if revision > 1:
        views[1] = stretched.clamp(-4, 4)
        # Local contrast tells how thick fog is, whatever else is in the picture.
        detail = _compressed((small - _local_mean(small)) / (0.01 * level + 0.001)) / 2
        strength = _local_mean(detail.abs().mean(1, keepdim=True)) * 2 - 1
        views += [detail, strength, 4 * small / (small + level + 0.002) - 2]
        flat = FLAT * (level + 0.05)
    # The darkest and brightest tones say most about haze and exposure, and are easily missed.
    extremes = [small.amin((2, 3), keepdim=True), small.amax((2, 3), keepdim=True)]
    levels = torch.cat([mean, (variances + 1e-6).sqrt(), *extremes], 1).flatten(1)
    levels = torch.cat([6 * levels - 3, (levels + 0.02).log() + 1], 1)
    return Reading(torch.cat(views, 1), levels, mean, variance / (variance + flat**2), shortfall)


def colourfulness(small: Tensor) -> Tensor:
    """0 for a grey picture and 1 for any other. No pixel counts for much, nor does a logo."""
    grey = small.mean(1, keepdim=True)
    saturation = ((small - grey).abs().mean(1, keepdim=True) / (grey + 0.1)).clamp(max=0.03)
    return ((_mean(saturation) - GREY[0]) / (GREY[1] - GREY[0])).clamp(0, 1)
