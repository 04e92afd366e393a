"""Masks in [0, 1]. Places and sizes are shares of the picture's height and width."""

import torch
from torch import Tensor


def places(image: Tensor) -> tuple[Tensor, Tensor]:
    """The centres of the rows, as (H, 1), and of the columns, as (W,)."""
    down, across = ((torch.arange(n, device=image.device) + 0.5) / n for n in image.shape[2:])
    return down[:, None], across


def box(image: Tensor, top: Tensor, left: Tensor, height: Tensor, width: Tensor) -> Tensor:
    def inside(place: Tensor, start: Tensor, extent: Tensor) -> Tensor:
        margin = torch.minimum(place - start, start + extent - place)
        return (margin * place.numel() + 0.5).clamp(0, 1)

    down, across = places(image)
    return inside(down, top, height) * inside(across, left, width)


def rounded(image: Tensor, row: Tensor, column: Tensor, height: Tensor, width: Tensor) -> Tensor:
    """A box with round corners, about a centre."""
    down, across = places(image)
    reach = (2 * (down - row) / height) ** 4 + (2 * (across - column) / width) ** 4
    steepness = torch.minimum(height * image.shape[2], width * image.shape[3]) / 8
    return ((1 - reach) * steepness + 0.5).clamp_(0, 1)


def spots(image: Tensor, rows: Tensor, columns: Tensor, radius: Tensor, colours: Tensor) -> Tensor:
    """The sum of K Gaussians, which separate into rows and columns.

    `colours` is (N, K, C, 1) and the rest (N, K, 1, 1). `radius` is a share of the longer side.
    """
    height, width = image.shape[2:]

    def profile(count: int, centres: Tensor) -> Tensor:
        offsets = torch.arange(count, device=image.device) - centres * count
        # Far tails would be denormal numbers, which a CPU is very slow at.
        return (-((offsets / (radius * max(height, width))) ** 2).clamp(max=30)).exp()

    by_row = (colours * profile(height, rows)).flatten(2).transpose(1, 2)
    return (by_row @ profile(width, columns)[:, :, 0]).view(len(image), -1, height, width)
