"""Depth on Clearway's one scale, which is RESIDE's: the papers' scattering ranges assume it."""

import math
from collections.abc import Sequence
from functools import cache
from itertools import combinations_with_replacement

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from clearway_models.simulation.arithmetic import kth_largest

NEAR, FAR = 1.3, 8.7
SKY, SKY_FADE = 6.5, 1.7  # Where the sky begins, and how far on from there it is all sky.
ON_PICTURE = 0.0  # The depth of a caption or a bar, which no air lies before.
PRIOR_SIZE = 160
FAINTEST_HORIZON = 0.015  # A step in brightness that counts in full.
SHORTEST_HORIZON, MOST_TILT = 0.35, 0.06  # As shares of the width.


def from_disparity(disparity: Tensor, stride: int = 1) -> Tensor:
    """Depth from an (N, 1, H, W) map that grows toward the camera, in any unit and offset.

    Its 1st and 99th percentiles, over every `stride`-th row and column, go to FAR and NEAR,
    linearly in disparity.
    """
    counted = disparity[:, :, ::stride, ::stride]
    tail = counted[0].numel() // 100 + 1
    low, high = -kth_largest(-counted, tail), kth_largest(counted, tail)
    span, flat = torch.where(high > low, high - low, math.inf), 0.35 * (high <= low)
    nearness = (disparity - low).div_(span).add_(flat).clamp_(0, 1)
    return nearness.mul_(1 / NEAR - 1 / FAR).add_(1 / FAR).reciprocal_()


def fill_holes(values: np.ndarray, holes: np.ndarray) -> np.ndarray:
    """Each hole takes the nearest value that is not one."""
    if not holes.any():
        return values
    from scipy.ndimage import distance_transform_edt

    return values[tuple(distance_transform_edt(holes, return_distances=False, return_indices=True))]


def sky_mask(depth: Tensor) -> Tensor:
    """1 at the far end of the scale, fading to 0 before it."""
    return (depth - SKY).div_(SKY_FADE).clamp_(0, 1)


def mark_mask(depth: Tensor) -> Tensor:
    """1 where depth is ON_PICTURE, with a soft rim where a view has blended it with the scene."""
    return (1 - depth / 0.5).clamp_(0, 1)


@cache
def _window_sizes(side: int, radius: int) -> np.ndarray:
    inside = np.convolve(np.ones(side), np.ones(2 * radius + 1), "same")
    return np.outer(inside, inside).astype(np.float32)


def _box(planes: Sequence[np.ndarray], radius: int) -> list[np.ndarray]:
    """The mean of the part of each window that lies inside the picture."""
    window, sizes, means = (2 * radius + 1,) * 2, _window_sizes(len(planes[0]), radius), []
    for first in range(0, len(planes), 4):  # OpenCV sums four channels in the time of two.
        layers = cv2.merge(planes[first : first + 4])
        sums = cv2.boxFilter(layers, -1, window, normalize=False, borderType=cv2.BORDER_CONSTANT)
        means += [np.divide(each, sizes, out=each) for each in cv2.split(sums)]
    return means


def _dot(these: Sequence[np.ndarray], those: Sequence[np.ndarray]) -> np.ndarray:
    return these[0] * those[0] + these[1] * those[1] + these[2] * those[2]


def _solve(matrix: Sequence[np.ndarray], vector: Sequence[np.ndarray]) -> list[np.ndarray]:
    """A symmetric 3x3 system at each pixel, given by its upper triangle, by Cramer's rule."""
    rr, rg, rb, gg, gb, bb = matrix
    first = gg * bb - gb * gb, gb * rb - rg * bb, rg * gb - gg * rb
    second = first[1], bb * rr - rb * rb, rb * rg - gb * rr
    third = first[2], second[2], rr * gg - rg * rg
    determinant = _dot((rr, rg, rb), first)
    return [_dot(row, vector) / determinant for row in (first, second, third)]


def _snap_to_edges(
    field: np.ndarray, small: np.ndarray, photo: np.ndarray, radius: int, ease: float
) -> np.ndarray:
    """The colour guided filter, fitted on `small` and applied to `photo`."""
    pairs = list(combinations_with_replacement(range(3), 2))
    *mean, field_mean = _box([*small, field], radius)
    products = _box([*(small * field), *(small[a] * small[b] for a, b in pairs)], radius)
    crossed = [each - own * field_mean for each, own in zip(products[:3], mean, strict=True)]
    for covariance, (a, b) in zip(products[3:], pairs, strict=True):
        covariance -= mean[a] * mean[b]
        if a == b:
            covariance += ease
    slope = _solve(products[3:], crossed)
    offset, *slope = _box([field_mean - _dot(slope, mean), *slope], radius)
    size = photo.shape[:0:-1]
    snapped = cv2.resize(offset, size)
    for gain, channel in zip(slope, photo, strict=True):
        cv2.accumulateProduct(cv2.resize(gain, size), channel, snapped)
    return snapped


def _reached_from_top(mask: np.ndarray) -> np.ndarray:
    """What is left of `mask` by paths that go down, and at most 4 columns aside with each row."""
    rows = [int.from_bytes(row) for row in np.packbits(mask, 1)]  # A row of bits is one number.
    for row in range(2, PRIOR_SIZE):
        above = rows[row - 1] | rows[row - 1] << 1 | rows[row - 1] >> 1
        rows[row] &= above | above << 3 | above >> 3
    packed = b"".join(row.to_bytes(PRIOR_SIZE // 8) for row in rows)
    return np.unpackbits(np.frombuffer(packed, np.uint8)).reshape(mask.shape)


def _sky_like(small: np.ndarray) -> np.ndarray:
    """Smooth regions, blue or grey, that can be reached from the top edge."""
    red, green, blue = small
    (roughness,) = _box([np.abs(small - _box(list(small), 1)).mean(0)], 1)
    darkest = small.min(0)
    blue_sky = (blue > red + 0.04) & (blue > green - 0.03) & (blue > 0.35) & (roughness < 0.022)
    cloud = (darkest > 0.5) & (blue > red - 0.06) & (roughness < 0.016)
    dull = (darkest > 0.3) & (blue > red - 0.02) & (roughness < 0.006)
    sky = _reached_from_top(blue_sky | cloud | dull)
    closed = cv2.morphologyEx(sky, cv2.MORPH_CLOSE, np.ones((7, 7)))  # Fills in clouds' edges.
    # Roughness stopped the guess just short of the skyline.
    return cv2.dilate(closed, np.ones((3, 3))).astype(np.float32)


@cache
def _straight_lines() -> np.ndarray:
    """For each row, and each tilt of a line through its middle, that line's pixels as indices."""
    order = torch.arange(PRIOR_SIZE)
    tilts = torch.linspace(-1, 1, 13).view(-1, 1) * MOST_TILT * (order - PRIOR_SIZE / 2)
    rows = (order.view(-1, 1, 1) + tilts).round().long().clamp(0, PRIOR_SIZE - 1)
    return (rows * PRIOR_SIZE + order).numpy()


def _below_horizon(small: np.ndarray, sky: np.ndarray) -> np.ndarray:
    """What lies under the first long, straight edge that has sky above it and is darker below.

    Water and wet roads look like the sky that they mirror. Only that edge tells them from it.
    """
    grey = cv2.copyMakeBorder((small[0] + small[1]) / 2, 5, 5, 0, 0, cv2.BORDER_REPLICATE)
    step, slope = grey[4:-6] - grey[6:-4], (grey[:-10] - grey[10:]) / 5
    edges = ((step - np.maximum(slope, 0)) / FAINTEST_HORIZON).clip(-1, 1) * np.roll(sky, 4, 0)
    # A line is no longer than the edges in the rows that it crosses, which rules out most.
    crossed = np.ones((2 * math.ceil(MOST_TILT * PRIOR_SIZE / 2) + 1, 1))
    possible = cv2.dilate(edges, crossed).mean(1) > 0.99 * SHORTEST_HORIZON
    possible[: PRIOR_SIZE // 12] = False
    lines = _straight_lines()[possible]
    lengths = edges.take(lines).mean(2)
    long = lengths.max(1) > max(0.8 * lengths.max(initial=0), SHORTEST_HORIZON)
    if not long.any():
        return np.zeros_like(sky)
    line = lines[long.argmax(), lengths[long.argmax()].argmax()]
    return (np.arange(PRIOR_SIZE)[:, None] > line // PRIOR_SIZE).astype(np.float32)


def _halved(plane: np.ndarray) -> np.ndarray:
    return cv2.resize(plane, (plane.shape[1] // 2, len(plane) // 2))


def _guess_depth(small: np.ndarray, photo: np.ndarray, coarse: bool) -> np.ndarray:
    rise = torch.linspace(1, 0, PRIOR_SIZE).numpy()[:, None]
    sky = _sky_like(small)
    below = _below_horizon(small, sky)
    sky = sky * (1 - below) * (5 * rise - 0.5).clip(0, 1)  # No sky reaches the bottom.
    # A road runs on to where the sky comes lowest, between whatever lines it.
    open_rows = (sky.mean(1) > 0.06).astype(np.float32)
    horizon = (1 - open_rows.mean()).clip(0.25, 0.85)
    along = np.minimum(rise / horizon, 1)
    ground = NEAR + 0.2 + 3.3 * along**1.6 + 1.4 * along**6 * below
    # The higher something towers over the horizon, the nearer it is.
    towering = ((1 - sky) * (rise > horizon)).mean(0) * open_rows.max()
    ground = np.minimum(ground, 6.2 - np.minimum(5 * towering, 2.8))
    if coarse:
        ground, sky, small = _halved(ground), _halved(sky), np.stack([*map(_halved, small)])
    ground = _snap_to_edges(ground, small, photo, radius=5 if coarse else 10, ease=2e-3)
    sky = _snap_to_edges(sky, small, photo, radius=2 if coarse else 3, ease=1e-3)
    return (ground + (FAR - ground) * (1.6 * sky - 0.3).clip(0, 1)).clip(NEAR, FAR)


def prior_depth(photo: Tensor, coarse: bool = False) -> Tensor:
    """A guess, on the CPU: ground or water up to the horizon, what stands on it, and sky beyond.

    It is hundreds of steps on small planes, which NumPy takes several times faster than torch.
    `coarse` follows the photo's edges at half the resolution, in under half the time.
    """
    guesses = []
    for planes in photo.contiguous().numpy():
        if coarse and min(planes.shape[1:]) >= 2 * PRIOR_SIZE:
            planes = np.stack([*map(_halved, planes)])
        size = (PRIOR_SIZE, PRIOR_SIZE)
        small = F.interpolate(torch.from_numpy(planes)[None], size, mode="bilinear", antialias=True)
        guess = _guess_depth(small[0].numpy(), planes, coarse)
        guesses.append(torch.from_numpy(cv2.resize(guess, photo.shape[:1:-1]))[None, None])
    return torch.cat(guesses) if len(guesses) > 1 else guesses[0]
