"""Pads pictures for a network, and cuts large ones into tiles that join without seams."""

import math
from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from clearway.restoration.pixels import from_unit, to_unit
from clearway.runtime.memory import release_freed_memory
from clearway_models.networks.base import Network, Window

FEATHER = 32  # Tiles fade into each other, for networks that see further than their halo.
REDUCED_PIXELS = 600_000
STRIP_PIXELS = 4_000_000


class Span(NamedTuple):
    """Along one axis: the pixels that a tile reads, and those of them that it keeps."""

    read: slice
    kept: slice

    @property
    def kept_within(self) -> slice:
        return slice(self.kept.start - self.read.start, self.kept.stop - self.read.start)


def round_up(length: float, multiple: int) -> int:
    return math.ceil(length / multiple) * multiple


def padded(image: Tensor, multiple: int) -> Tensor:
    """`image` with its last row and column repeated up to the next multiple."""
    below, right = (-length % multiple for length in image.shape[2:])
    return F.pad(image, (0, right, 0, below), mode="replicate") if below or right else image


def survey_size(network: Network, height: int, width: int) -> tuple[int, int]:
    """The size of the copy that stands in for a large picture when its context is computed."""
    if network.thumbnail:
        return network.thumbnail, network.thumbnail  # So tiles get the very same context.
    scale = min(1.0, math.sqrt(REDUCED_PIXELS / (height * width)))
    return round_up(height * scale, network.multiple), round_up(width * scale, network.multiple)


def survey_copy(image: Tensor, network: Network, device: torch.device) -> Tensor:
    """A small fp32 copy of the padded picture, made in strips so that no large one exists."""
    height, width = image.shape[2:]
    rows, columns = survey_size(network, height, width)
    multiple = network.multiple

    def narrowed(strip: Tensor) -> Tensor:
        strip = padded(to_unit(strip.to(device)), multiple)
        return F.interpolate(strip, (strip.shape[2], columns), mode="bilinear", antialias=True)

    strips = image.split(round_up(STRIP_PIXELS / width, multiple), 2)
    narrow = torch.cat([narrowed(strip) for strip in strips], 2)
    return F.interpolate(narrow, (rows, columns), mode="bilinear", antialias=True)


def spans(length: int, tile: int, network: Network) -> list[Span]:
    halo, feather = (round_up(margin, network.multiple) for margin in (network.halo, FEATHER))
    longest_step = max(tile - 2 * halo - feather, tile // 2)
    step = round_up(length / math.ceil(length / longest_step), network.multiple)
    return [
        Span(
            read=slice(max(0, start - halo), min(length, start + step + feather + halo)),
            kept=slice(start, min(length, start + step + feather)),
        )
        for start in range(0, length, step)
    ]


def fade_in(new: Tensor, old: Tensor, axis: int) -> None:
    """Make `new` start as `old` along `axis` (2 or 3), in place."""
    count = min(FEATHER, new.shape[axis])
    new, old = new.narrow(axis, 0, count), old.narrow(axis, 0, count)
    ramp = (torch.arange(count, device=new.device) + 0.5) / FEATHER
    weight = ramp[:, None] if axis == 2 else ramp
    new.copy_(from_unit(torch.lerp(to_unit(old), to_unit(new), weight), new))


def in_tiles(
    image: Tensor, network: Network, tile: int, restore: Callable[[Tensor, Window], Tensor]
) -> Tensor:
    """Apply `restore`, which keeps a tile's shape, type and device, over all of `image`."""
    height, width = image.shape[2:]
    extent = (round_up(height, network.multiple), round_up(width, network.multiple))
    result = torch.empty_like(image)
    for rows, columns in product(spans(height, tile, network), spans(width, tile, network)):
        if not columns.kept.start:  # Once a row: fresh pages cost time.
            release_freed_memory()
        window = Window(rows.read.start, columns.read.start, *extent)
        piece = restore(image[..., rows.read, columns.read], window)
        piece = piece[..., rows.kept_within, columns.kept_within]
        place = result[..., rows.kept, columns.kept]
        for axis, span in ((2, rows), (3, columns)):
            if span.kept.start:
                fade_in(piece, place, axis)
        place.copy_(piece)
    return result
