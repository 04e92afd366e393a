"""The sensor's noise, after CBDNet: it arises in linear light under a Bayer filter."""

import torch
from torch import Tensor
from torch.nn import functional as F

from clearway_models.simulation.arithmetic import power

RESPONSE = 2.2
# Malvar, He and Cutler's filters, in eighths. They weigh the pixel itself, its neighbours one and
# two columns away, those one and two rows away, and the diagonal ones.
SENSED = (8, 0, 0, 0, 0, 0)
GREEN = (4, 2, -1, 2, -1, 0)
IN_ROW = (5, 4, -1, 0, 0.5, -1)
IN_COLUMN = (5, 0, 0.5, 4, -1, -1)
DIAGONAL = (6, 0, -1.5, 0, -1.5, 2)
# For red, green and blue, the filter at each site of an RGGB cell.
FILTERS = (
    ((SENSED, IN_ROW), (IN_COLUMN, DIAGONAL)),
    ((GREEN, SENSED), (SENSED, GREEN)),
    ((DIAGONAL, IN_COLUMN), (IN_ROW, SENSED)),
)
WEIGHTS = torch.tensor(FILTERS).permute(3, 0, 1, 2) / 8


def mosaic(image: Tensor) -> Tensor:
    """What an RGGB sensor keeps of each pixel."""
    raw = image[:, 1:2].clone(memory_format=torch.contiguous_format)
    raw[:, 0, ::2, ::2], raw[:, 0, 1::2, 1::2] = image[:, 0, ::2, ::2], image[:, 2, 1::2, 1::2]
    return raw


def demosaic(raw: Tensor) -> Tensor:
    """Gradient-corrected interpolation."""
    height, width = raw.shape[2:]
    # Reflection keeps the mosaic's parity.
    padded = F.pad(raw, [2, 2 + width % 2, 2, 2 + height % 2], mode="reflect")
    rows, above_and_below = padded[:, :, 2:-2], padded[:, :, 1:-3] + padded[:, :, 3:-1]
    sums = (
        rows[..., 2:-2],
        rows[..., 1:-3] + rows[..., 3:-1],
        rows[..., :-4] + rows[..., 4:],
        above_and_below[..., 2:-2],
        padded[:, :, :-4, 2:-2] + padded[:, :, 4:, 2:-2],
        above_and_below[..., 1:-3] + above_and_below[..., 3:-1],
    )
    row_pairs = [each.unflatten(2, (-1, 2)) for each in sums]
    weights = WEIGHTS.to(raw.device, non_blocking=True).tile((width + 1) // 2)[:, :, None]
    image = row_pairs[0] * weights[0]
    for pairs, weight in zip(row_pairs[1:], weights[1:], strict=True):
        image.addcmul_(pairs, weight)
    return image.flatten(2, 3)[:, :, :height, :width]


def add_noise(image: Tensor, shot: Tensor, read: Tensor, normal: Tensor) -> Tensor:
    """Noise of variance shot**2 * L + read**2 in linear light L. `normal` is (N, 1, H, W)."""
    raw = power(mosaic(image), RESPONSE)
    raw = raw.addcmul_((raw * shot**2).add_(read**2).sqrt_(), normal)
    return power(demosaic(raw), 1 / RESPONSE).clamp_(max=1)
