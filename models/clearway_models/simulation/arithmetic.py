"""Quicker forms of operations for which torch's own CPU kernels are slow."""

import math

import cv2
import torch
from torch import Tensor
from torch.nn import functional as F

LOG2_E = 1 / math.log(2)


def exp_in_place(values: Tensor) -> Tensor:
    """`values` must be contiguous."""
    if not values.is_cpu:
        return values.exp_()
    row = values.view(1, -1).numpy()
    cv2.exp(row, row)
    return values


def _log_in_place(values: Tensor) -> Tensor:
    if not values.is_cpu:
        return values.log_()
    row = values.view(1, -1).numpy()
    cv2.log(row, row)
    return values


def exp(values: Tensor) -> Tensor:
    return (values * LOG2_E).exp2_()


def power(image: Tensor, exponent: Tensor | float, in_place: bool = False) -> Tensor:
    """`image ** exponent`, with what is below zero as zero."""
    positive = image.clamp_(min=1e-12) if in_place else image.clamp(min=1e-12)
    return exp_in_place(_log_in_place(positive.contiguous()).mul_(exponent))


def kth_largest(planes: Tensor, k: int) -> Tensor:
    """Of each sample, as (N, 1, 1, 1). The k largest lie in the k groups with the largest peaks."""
    values = planes.flatten(1)
    size = math.isqrt(values.shape[1] // k)
    groups = F.pad(values, [0, -values.shape[1] % size], value=-math.inf).unflatten(1, (size, -1))
    best = groups.amax(1, keepdim=True).topk(k, sorted=False).indices
    candidates = groups.gather(2, best.expand(-1, size, -1)).flatten(1)
    return candidates.topk(k, sorted=False).values.amin(1).view(-1, 1, 1, 1)


def blur(image: Tensor) -> Tensor:
    """The mean of each 3x3 neighbourhood."""
    if image.is_cpu:
        blurred = image.new_empty(image.shape)
        planes = (each.flatten(0, 1).numpy() for each in (image.contiguous(), blurred))
        for plane, result in zip(*planes, strict=True):
            cv2.blur(plane, (3, 3), result, borderType=cv2.BORDER_REPLICATE)
        return blurred
    padded = F.pad(image, [1, 1, 1, 1], mode="replicate")
    rows = torch.add(padded[:, :, :-2], padded[:, :, 2:]).add_(padded[:, :, 1:-1])
    return torch.add(rows[..., :-2], rows[..., 2:]).add_(rows[..., 1:-1]).mul_(1 / 9)


def halved(image: Tensor) -> Tensor:
    """The mean of each 2x2 block. Both sides must be even."""
    rows = image[:, :, ::2] + image[:, :, 1::2]
    return torch.add(rows[..., ::2], rows[..., 1::2]).mul_(1 / 4)


def softened(image: Tensor, cells: int) -> Tensor:
    """A wide blur that leaves about `cells` changes across."""
    coarse = blur(F.adaptive_avg_pool2d(image, cells))
    return F.interpolate(coarse, image.shape[2:], mode="bilinear")
