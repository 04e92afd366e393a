"""Guesses a photo's depth without a model, on the CPU."""

from collections.abc import Callable

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from clearway_models.simulation.depth import FAR, NEAR

PRIOR_SIZE = 160


def _by_plane(function: Callable[[np.ndarray], np.ndarray], planes: Tensor) -> Tensor:
    results = np.stack([function(plane) for plane in planes.flatten(0, 1).numpy()])
    return torch.from_numpy(results).unflatten(0, planes.shape[:2])


def _box(planes: Tensor, radius: int) -> Tensor:
    """The mean of the part of each window that lies inside the picture."""

    def total(plane: np.ndarray) -> np.ndarray:
        window = (2 * radius + 1,) * 2
        return cv2.boxFilter(plane, -1, window, normalize=False, borderType=cv2.BORDER_CONSTANT)

    return _by_plane(total, planes).div_(_by_plane(total, torch.ones_like(planes[:1, :1])))


def _dilate(mask: Tensor, radius: int) -> Tensor:
    return (_box(mask, radius) > 0).float()


def _solve(matrix: Tensor, vector: Tensor) -> Tensor:
    """A symmetric 3x3 system at each pixel, by Cramer's rule: many times faster than a solver."""
    second, third = matrix.roll(-1, 1), matrix.roll(-2, 1)
    adjugate = second.roll(-1, 2) * third.roll(-2, 2) - second.roll(-2, 2) * third.roll(-1, 2)
    determinant = (matrix[:, 0] * adjugate[:, 0]).sum(1, keepdim=True)
    return (adjugate * vector[:, None]).sum(2) / determinant


def _snap_to_edges(field: Tensor, small: Tensor, photo: Tensor, radius: int, ease: float) -> Tensor:
    """The colour guided filter, fitted on `small` and applied to `photo`."""
    mean, field_mean = _box(small, radius), _box(field, radius)
    pairs = _box((small[:, :, None] * small[:, None]).flatten(1, 2), radius).unflatten(1, (3, 3))
    eased = pairs - mean[:, :, None] * mean[:, None] + ease * torch.eye(3)[..., None, None]
    slope = _solve(eased, _box(small * field, radius) - mean * field_mean)
    fit = _box(torch.cat([slope, field_mean - (slope * mean).sum(1, keepdim=True)], 1), radius)
    fit = _by_plane(lambda plane: cv2.resize(plane, photo.shape[:1:-1]), fit)
    return fit[:, :3].mul_(photo).sum(1, keepdim=True).add_(fit[:, 3:])


def _guess_sky(small: Tensor) -> Tensor:
    """Smooth, bright or blue regions that can be reached from the top edge."""
    red, green, blue = small.split(1, 1)
    roughness = _box((small - _box(small, 1)).abs().mean(1, keepdim=True), 1)
    blue_sky = (blue > red + 0.04) & (blue > green - 0.03) & (blue > 0.35)
    cloud = (small.amin(1, keepdim=True) > 0.5) & (blue > red - 0.06)
    allowed = ((blue_sky & (roughness < 0.022)) | (cloud & (roughness < 0.016))).float()
    sky = torch.zeros_like(allowed)
    sky[:, :, :2] = allowed[:, :, :2]
    for row in range(1, PRIOR_SIZE):
        reach = F.max_pool1d(sky[:, :, row - 1], 9, 1, 4)
        sky[:, :, row] = reach * allowed[:, :, row]
    closed = 1 - _dilate(1 - _dilate(sky, 3), 3)  # Fills in the edges of clouds.
    return _dilate(closed, 1)  # Roughness stopped the guess just short of the skyline.


def prior_depth(photo: Tensor) -> Tensor:
    """Ground that recedes to the skyline, and sky beyond it."""
    small = F.interpolate(photo, (PRIOR_SIZE, PRIOR_SIZE), mode="bilinear", antialias=True)
    sky = _guess_sky(small)
    rise = torch.linspace(1, 0, PRIOR_SIZE).view(-1, 1)
    horizon = (1 - sky.mean((2, 3), keepdim=True)).clamp(0.35, 0.85)
    ground = NEAR + 0.2 + 3.3 * (rise / horizon).clamp(max=1) ** 1.6
    ground = _snap_to_edges(ground.expand_as(sky), small, photo, radius=10, ease=2e-3)
    sky = sky * (4 * rise).clamp(max=1)  # What reaches the bottom is water or pavement.
    sky = _snap_to_edges(sky, small, photo, radius=3, ease=1e-3)
    return torch.lerp(ground, ground.new_tensor(FAR), (1.6 * sky - 0.3).clamp(0, 1)).clamp(
        NEAR, FAR
    )
