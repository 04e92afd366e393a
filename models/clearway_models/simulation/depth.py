"""Depth on Clearway's one scale, which is RESIDE's: the papers' scattering ranges assume it."""

from collections.abc import Callable

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from clearway_models.simulation.arithmetic import kth_largest

NEAR, FAR = 1.3, 8.7
ON_PICTURE = 0.0  # The depth of a caption or a bar, which no air lies before.
PRIOR_SIZE = 160
FAINTEST_HORIZON = 0.015  # A step in brightness that counts in full.
SHORTEST_HORIZON, MOST_TILT = 0.35, 0.06  # As shares of the width.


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


def _sky_like(small: Tensor) -> Tensor:
    """Smooth regions, blue or grey, that can be reached from the top edge."""
    red, green, blue = small.split(1, 1)
    roughness = _box((small - _box(small, 1)).abs().mean(1, keepdim=True), 1)
    darkest = small.amin(1, keepdim=True)
    blue_sky = (blue > red + 0.04) & (blue > green - 0.03) & (blue > 0.35) & (roughness < 0.022)
    cloud = (darkest > 0.5) & (blue > red - 0.06) & (roughness < 0.016)
    dull = (darkest > 0.3) & (blue > red - 0.02) & (roughness < 0.006)
    sky = (blue_sky | cloud | dull).float()
    for row in range(2, PRIOR_SIZE):
        sky[:, :, row] *= F.max_pool1d(sky[:, :, row - 1], 9, 1, 4)
    closed = 1 - _dilate(1 - _dilate(sky, 3), 3)  # Fills in the edges of clouds.
    return _dilate(closed, 1)  # Roughness stopped the guess just short of the skyline.


def _below_horizon(small: Tensor, sky: Tensor) -> Tensor:
    """What lies under the first long, straight edge that has sky above it and is darker below.

    Water and wet roads look like the sky that they mirror. Only that edge tells them from it.
    """
    grey = F.pad(small[:, :2].mean(1, keepdim=True), [0, 0, 5, 5], mode="replicate")
    step, slope = grey[:, :, 4:-6] - grey[:, :, 6:-4], (grey[:, :, :-10] - grey[:, :, 10:]) / 5
    edges = ((step - slope.relu()) / FAINTEST_HORIZON).clamp(-1, 1) * sky.roll(4, 2)
    order = torch.arange(PRIOR_SIZE)
    tilts = torch.linspace(-1, 1, 13).view(-1, 1, 1) * MOST_TILT * (order - PRIOR_SIZE / 2)
    lines = (order[:, None] + tilts).round().long().clamp(0, PRIOR_SIZE - 1)
    lengths, tilt = edges[:, 0, lines, order].mean(3).max(1)
    lengths[:, : PRIOR_SIZE // 12] = 0
    long = lengths > (0.8 * lengths.amax(1, keepdim=True)).clamp(min=SHORTEST_HORIZON)
    row = long.float().argmax(1)
    line = lines[tilt.gather(1, row[:, None])[:, 0], row]
    return ((order[:, None] > line[:, None]) & long.any(1).view(-1, 1, 1))[:, None].float()


def prior_depth(photo: Tensor) -> Tensor:
    """A guess, on the CPU: ground or water up to the horizon, what stands on it, and sky beyond."""
    small = F.interpolate(photo, (PRIOR_SIZE, PRIOR_SIZE), mode="bilinear", antialias=True)
    rise = torch.linspace(1, 0, PRIOR_SIZE).view(-1, 1)
    sky = _sky_like(small)
    below = _below_horizon(small, sky)
    sky = sky * (1 - below) * (5 * rise - 0.5).clamp(0, 1)  # No sky reaches the bottom.
    # A road runs on to where the sky comes lowest, between whatever lines it.
    open_rows = (sky.mean(3, keepdim=True) > 0.06).float()
    horizon = (1 - open_rows.mean(2, keepdim=True)).clamp(0.25, 0.85)
    along = (rise / horizon).clamp(max=1)
    ground = NEAR + 0.2 + 3.3 * along**1.6 + 1.4 * along**6 * below
    # The higher something towers over the horizon, the nearer it is.
    towering = ((1 - sky) * (rise > horizon)).mean(2, keepdim=True) * open_rows.amax(2, True)
    ground = torch.minimum(ground, 6.2 - (5 * towering).clamp(max=2.8))
    ground = _snap_to_edges(ground, small, photo, radius=10, ease=2e-3)
    sky = _snap_to_edges(sky, small, photo, radius=3, ease=1e-3)
    return torch.lerp(ground, ground.new_tensor(FAR), (1.6 * sky - 0.3).clamp(0, 1)).clamp(
        NEAR, FAR
    )
