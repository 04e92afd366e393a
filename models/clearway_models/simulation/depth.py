"""Depth on Clearway's one scale, which is RESIDE's: the papers' scattering ranges assume it."""

import torch
from torch import Tensor
from torch.nn import functional as F

from clearway_models.simulation.arithmetic import kth_largest

NEAR, FAR = 1.3, 8.7
PRIOR_SIZE = 160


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


def _box(planes: Tensor, radius: int) -> Tensor:
    index = torch.arange(PRIOR_SIZE, device=planes.device)
    band = ((index[:, None] - index).abs() <= radius).float()
    band = band / band.sum(1, keepdim=True)
    return band @ planes @ band.T


def _dilate(mask: Tensor, radius: int) -> Tensor:
    return (_box(mask, radius) > 0).float()


def _snap_to_edges(field: Tensor, small: Tensor, photo: Tensor, radius: int, ease: float) -> Tensor:
    """The colour guided filter, fitted on `small` and applied to `photo`."""
    mean, field_mean = _box(small, radius), _box(field, radius)
    pairs = _box((small[:, :, None] * small[:, None]).flatten(1, 2), radius).unflatten(1, (3, 3))
    covariance = (pairs - mean[:, :, None] * mean[:, None]).permute(0, 3, 4, 1, 2)
    cross = (_box(small * field, radius) - mean * field_mean).permute(0, 2, 3, 1)
    eased = covariance + ease * torch.eye(3, device=field.device)
    # Cramer's rule: many times faster than a general solver on 3x3 systems.
    adjugate = torch.linalg.cross(eased.roll(-1, 3), eased.roll(-2, 3))
    determinant = (eased[..., 0, :] * adjugate[..., 0, :]).sum(3, keepdim=True)
    slope = ((adjugate * cross[..., None, :]).sum(4) / determinant).permute(0, 3, 1, 2)
    fit = torch.cat([slope, field_mean - (slope * mean).sum(1, keepdim=True)], 1)
    fit = F.interpolate(_box(fit, radius), photo.shape[2:], mode="bilinear")
    return (fit[:, :3] * photo).sum(1, keepdim=True) + fit[:, 3:]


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
    """A guess that needs no model: ground that recedes to the skyline, and sky beyond it."""
    small = F.interpolate(photo, (PRIOR_SIZE, PRIOR_SIZE), mode="bilinear", antialias=True)
    sky = _guess_sky(small)
    rise = torch.linspace(1, 0, PRIOR_SIZE, device=photo.device).view(-1, 1)
    horizon = (1 - sky.mean((2, 3), keepdim=True)).clamp(0.35, 0.85)
    ground = NEAR + 0.2 + 3.3 * (rise / horizon).clamp(max=1) ** 1.6
    ground = _snap_to_edges(ground.expand_as(sky), small, photo, radius=10, ease=2e-3)
    sky = sky * (4 * rise).clamp(max=1)  # What reaches the bottom is water or pavement.
    sky = _snap_to_edges(sky, small, photo, radius=3, ease=1e-3)
    return torch.lerp(ground, ground.new_tensor(FAR), (1.6 * sky - 0.3).clamp(0, 1)).clamp(
        NEAR, FAR
    )
