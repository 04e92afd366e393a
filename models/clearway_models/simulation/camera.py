"""The camera's noise, after CBDNet: it arises in linear light on a Bayer sensor."""

import torch
from torch import Tensor
from torch.nn import functional as F

RESPONSE = 2.2


def bayer_sites(image: Tensor) -> Tensor:
    """An RGGB mosaic: 0 at red, 1 at green beside red, 2 at green beside blue, 3 at blue."""
    rows, columns = (torch.arange(size, device=image.device) % 2 for size in image.shape[2:])
    return 2 * rows[:, None] + columns


def by_site(sites: Tensor, first: Tensor, second: Tensor, third: Tensor, fourth: Tensor) -> Tensor:
    upper, lower = torch.where(sites < 1, first, second), torch.where(sites < 3, third, fourth)
    return torch.where(sites < 2, upper, lower)


def mosaic(image: Tensor) -> Tensor:
    red, green, blue = image.split(1, 1)
    return by_site(bayer_sites(image), red, green, green, blue)


def demosaic(raw: Tensor) -> Tensor:
    """Malvar, He and Cutler's gradient-corrected interpolation."""
    height, width = raw.shape[2:]
    padded = F.pad(raw, [2, 2, 2, 2], mode="reflect")  # Reflection keeps the mosaic's parity.

    def opposite(down: int, right: int) -> Tensor:
        ahead = padded[:, :, 2 + down : 2 + down + height, 2 + right : 2 + right + width]
        return ahead + padded[:, :, 2 - down : 2 - down + height, 2 - right : 2 - right + width]

    beside, above, far_beside, far_above = (
        opposite(0, 1), opposite(1, 0), opposite(0, 2), opposite(2, 0)
    )  # fmt: skip
    corners, far = opposite(1, 1) + opposite(1, -1), far_beside + far_above
    green = (4 * raw + 2 * (beside + above) - far) / 8
    in_row = (5 * raw + 4 * beside - corners - far_beside + far_above / 2) / 8
    in_column = (5 * raw + 4 * above - corners - far_above + far_beside / 2) / 8
    diagonal = (6 * raw + 2 * corners - 1.5 * far) / 8

    sites = bayer_sites(raw)
    reds = by_site(sites, raw, in_row, in_column, diagonal)
    greens = by_site(sites, green, raw, raw, green)
    return torch.cat([reds, greens, by_site(sites, diagonal, in_column, in_row, raw)], 1)


def add_noise(image: Tensor, shot: Tensor, read: Tensor, normal: Tensor) -> Tensor:
    """Noise of variance shot**2 * L + read**2 in linear light L. `normal` is (N, 1, H, W)."""
    raw = mosaic(image).clamp(min=0) ** RESPONSE
    raw = raw + (shot**2 * raw + read**2).sqrt() * normal
    return demosaic(raw).clamp(0, 1) ** (1 / RESPONSE)
