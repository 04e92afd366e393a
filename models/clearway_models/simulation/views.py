"""Random square views of photos of mixed sizes, cut on the device in one batch."""

import math
from collections.abc import Mapping

import torch
from torch import Tensor

from clearway_models.simulation.draws import Draws
from clearway_models.simulation.settings import View

VIEW_STREAM = 1
WHOLE = 288  # The side of the picture that goes with a tile: enough to average for a thumbnail.


def _places(
    height: Tensor, width: Tensor, size: int, settings: View, draws: Draws
) -> tuple[Tensor, Tensor]:
    """The source row and column of each pixel of each view, as (N, 1, size, size)."""
    short = torch.minimum(height, width)
    scale = draws.uniform(settings.scale) if settings.scale else (size / short).clamp(max=1)
    stretched = draws.chance(settings.stretch_share)
    tall = (scale * torch.where(stretched, height, short)).round()
    wide = (scale * torch.where(stretched, width, short)).round()
    top = (draws.uniform() * (height - tall + 1)).floor()
    left = (draws.uniform() * (width - wide + 1)).floor()

    quarters = draws.chance(settings.turn_share) * (1 + draws.uniform((0, 3)).floor())
    angle = quarters * (math.pi / 2) + math.radians(settings.rotation) * draws.uniform((-1, 1))
    offsets = (torch.arange(size, device=height.device) + 0.5) / size - 0.5
    down, across = (
        offsets[:, None],
        torch.where(draws.chance(settings.flip_share), -offsets, offsets),
    )
    rows = top + tall * (0.5 + down * angle.cos() + across * angle.sin()) - 0.5
    columns = left + wide * (0.5 + across * angle.cos() - down * angle.sin()) - 0.5

    def reflected(place: Tensor, extent: Tensor) -> Tensor:
        return (extent - 1 - (extent - 1 - place.abs()).abs()).clamp(min=0)

    return reflected(rows, height), reflected(columns, width)


def cut_views(
    planes: Mapping[str, Tensor], layout: Tensor, seeds: Tensor, size: int, settings: View
) -> dict[str, Tensor]:
    """One (N, C, size, size) view of each plane, all aligned, sampled bilinearly.

    A plane is the pixels of many photos end to end, as (pixels, C). A row of `layout` is one
    photo's start, height and width.
    """
    start, height, width = layout.view(-1, 3, 1, 1).split(1, 1)
    rows, columns = _places(
        height.float(), width.float(), size, settings, Draws(seeds, VIEW_STREAM)
    )
    top = torch.minimum(rows.long(), height - 2)
    left = torch.minimum(columns.long(), width - 2)
    down, across = rows - top, columns - left
    upper = start + top * width + left
    corners = [at.flatten() for first in (upper, upper + width) for at in (first, first + 1)]

    def sample(plane: Tensor) -> Tensor:
        def picked(at: Tensor) -> Tensor:
            # On a CPU, picking single values is several times quicker than picking rows.
            channels = [each.index_select(0, at).view(-1, size, size) for each in plane.unbind(1)]
            return torch.stack(channels, 1).to(down.dtype)

        above, below = (
            picked(first).lerp_(picked(second), across)
            for first, second in (corners[:2], corners[2:])
        )
        return above.lerp_(below, down)

    return {name: sample(plane) for name, plane in planes.items()}


def cut_tiles(
    planes: Mapping[str, Tensor], layout: Tensor, seeds: Tensor, size: int, settings: View
) -> dict[str, Tensor]:
    """A tile of each plane at its own resolution, as a network meets one when it restores.

    `whole` is the input's view that the tile was cut from, and `place` the tile's top, left,
    height and width as shares of that view. Nothing is interpolated, which would smooth noise.
    """
    start, height, width = layout.view(-1, 3, 1, 1).split(1, 1)
    draws = Draws(seeds, VIEW_STREAM)
    sides = torch.cat([height, width], 1)
    extent = (sides * draws.uniform(settings.scale or (1, 1), 2)).clamp(min=size).round()
    corner = (draws.uniform(count=2) * (sides - extent).relu()).round()
    # Tiles that would overhang are pushed back, so that the rim is trained as often as the rest.
    row, column = draws.uniform(count=2).split(1, 1)
    along = torch.cat([row**0.6, column], 1)  # Less of the sky, which has little to teach.
    inset = ((1.2 * along - 0.1).clamp(0, 1) * (extent - size)).round()
    flipped = draws.chance(settings.flip_share)

    def picked(plane: Tensor, first: Tensor, span: Tensor | int, count: int) -> Tensor:
        offsets = first + span * (torch.arange(count, device=layout.device) + 0.5) / count
        down, across = offsets.split(1, 1)
        across = torch.where(flipped, extent[:, 1:] - across, across)
        rows = torch.minimum((corner[:, :1] + down).long(), height - 1).transpose(2, 3)
        columns = torch.minimum((corner[:, 1:] + across).long(), width - 1)
        pixels = plane.index_select(0, (start + rows * width + columns).flatten())
        return pixels.view(-1, count, count, plane.shape[1]).permute(0, 3, 1, 2) / 255

    tiles = {name: picked(plane, inset, size, size) for name, plane in planes.items()}
    whole = picked(planes["input"], 0 * inset, extent, WHOLE)
    return {**tiles, "whole": whole, "place": torch.cat([inset / extent, size / extent], 1)}
