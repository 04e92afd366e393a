"""The camera's noise, after CBDNet: it arises in linear light on a Bayer sensor."""

import torch
from torch import Tensor
from torch.nn import functional as F

RESPONSE = 2.2


def bayer_sites(image: Tensor) -> tuple[Tensor, Tensor]:
    """Which rows and which columns of an RGGB mosaic hold red."""
    rows = torch.arange(image.shape[2], device=image.device)[:, None] % 2 == 0
    return rows, torch.arange(image.shape[3], device=image.device) % 2 == 0


def mosaic(image: Tensor) -> Tensor:
    row, column = bayer_sites(image)
    red, green, blue = image.split(1, 1)
    return torch.where(row != column, green, torch.where(row, red, blue))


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

    def plane(row: Tensor, column: Tensor) -> Tensor:
        own_row = torch.where(column, raw, in_row)
        return torch.where(row, own_row, torch.where(column, in_column, diagonal))

    row, column = bayer_sites(raw)
    greens = torch.where(row != column, raw, green)
    return torch.cat([plane(row, column), greens, plane(~row, ~column)], 1)


def add_noise(image: Tensor, shot: Tensor, read: Tensor, normal: Tensor) -> Tensor:
    """Noise of variance shot**2 * L + read**2 in linear light L. `normal` is (N, 1, H, W)."""
    raw = mosaic(image).clamp(min=0) ** RESPONSE
    raw = raw + (shot**2 * raw + read**2).sqrt() * normal
    return demosaic(raw).clamp(0, 1) ** (1 / RESPONSE)
