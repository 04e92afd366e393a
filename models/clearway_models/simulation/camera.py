"""The camera's noise, after CBDNet: it arises in linear light on a Bayer sensor."""

import torch
from torch import Tensor
from torch.nn import functional as F

from clearway_models.simulation.physics import power

RESPONSE = 2.2
# Malvar, He and Cutler's filters, in eighths. Each is symmetric, so these are its top three rows.
SENSED = ((0, 0, 0, 0, 0), (0, 0, 0, 0, 0), (0, 0, 8, 0, 0))
GREEN = ((0, 0, -1, 0, 0), (0, 0, 2, 0, 0), (-1, 2, 4, 2, -1))
IN_ROW = ((0, 0, 0.5, 0, 0), (0, -1, 0, -1, 0), (-1, 4, 5, 4, -1))
IN_COLUMN = ((0, 0, -1, 0, 0), (0, -1, 4, -1, 0), (0.5, 0, 5, 0, 0.5))
DIAGONAL = ((0, 0, -1.5, 0, 0), (0, 2, 0, 2, 0), (-1.5, 0, 6, 0, -1.5))
# For red, green and blue, the filter at each site of an RGGB cell.
FILTERS = (
    (SENSED, IN_ROW, IN_COLUMN, DIAGONAL),
    (GREEN, SENSED, SENSED, GREEN),
    (DIAGONAL, IN_COLUMN, IN_ROW, SENSED),
)


def _cell_kernels() -> Tensor:
    """(12, 1, 6, 6): each colour at each of a cell's sites, from the cell and its surroundings."""
    top = torch.tensor(FILTERS) / 8
    whole = torch.cat([top, top[:, :, :2].flip(2)], 2)
    shifts = ([0, 1, 0, 1], [1, 0, 0, 1], [0, 1, 1, 0], [1, 0, 1, 0])
    placed = [F.pad(whole[:, site], shift) for site, shift in enumerate(shifts)]
    return torch.stack(placed, 1).view(12, 1, 6, 6)


CELL_KERNELS = _cell_kernels()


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
    cells = F.conv2d(padded, CELL_KERNELS.to(raw.device, non_blocking=True), stride=2)
    return F.pixel_shuffle(cells, 2)[:, :, :height, :width]


def add_noise(image: Tensor, shot: Tensor, read: Tensor, normal: Tensor) -> Tensor:
    """Noise of variance shot**2 * L + read**2 in linear light L. `normal` is (N, 1, H, W)."""
    raw = power(mosaic(image), RESPONSE)
    raw = raw.addcmul_(torch.addcmul(read**2, shot**2, raw).sqrt_(), normal)
    return power(demosaic(raw), 1 / RESPONSE).clamp_(max=1)
