"""Calls someone's module as their own script would: in its range, padded, and on whole pictures."""

import math
from collections.abc import Mapping
from itertools import product

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from clearway.restoration.foreign.description import Description
from clearway.restoration.pixels import FLOAT_OVERSHOOT
from clearway.restoration.reducing import gain_and_offset, resized
from clearway.restoration.tiling import round_up
from clearway.runtime.memory import is_out_of_memory
from clearway.runtime.records import digest
from clearway_models.errors import ClearwayError
from clearway_models.networks import ImportedNetwork
from clearway_models.networks.base import Network, Window

OVERLAP = 1 / 3  # Of a tile's side. The outer quarter of that is hardly used, and the rest fades.


class ForeignNetwork(ImportedNetwork):
    multiple = 1  # It pads for itself.
    as_published = True

    def __init__(
        self,
        name: str,
        module: nn.Module,
        description: Description,
        fixed_size: tuple[int | None, int | None] = (None, None),
        graph: str = "",
    ) -> None:
        """`fixed_size` is a height and a width. `graph` is a hash of weights that are no state."""
        super().__init__(module)
        self.name, self.description, self.fixed_size = name, description, fixed_size
        self.step = math.lcm(
            description.multiple, module.multiple if isinstance(module, Network) else 1
        )
        # Receipts tell models apart by their state, and all of this changes the result.
        stated = digest(description.model_dump_json(exclude={"weights", "entry"}), graph)
        self.register_buffer("stated", torch.tensor(list(stated.encode()), dtype=torch.uint8))

    def restore(self, tile: Tensor, context: Tensor, window: Window | None = None) -> Tensor:
        height, width = tile.shape[2:]
        tall, wide = map(self._side, (height, width), self.fixed_size)
        rows, columns = (
            max(side, round_up(n, self.step)) for side, n in [(tall, height), (wide, width)]
        )
        image = _mirrored(tile, rows, columns)
        if (tall, wide) == (rows, columns):
            return self._call(image)[..., :height, :width]
        total, weights = torch.zeros_like(image), torch.zeros_like(image[:1, :1])
        weight = torch.outer(_fade(tall), _fade(wide)).to(image.device)
        for top, left in product(self._starts(rows, tall), self._starts(columns, wide)):
            place = (..., slice(top, top + tall), slice(left, left + wide))
            total[place] += self._call(image[place]) * weight
            weights[place] += weight
        return total.div_(weights)[..., :height, :width]

    def _side(self, length: int, fixed: int | None) -> int:
        return fixed or round_up(min(length, self.description.tile or length), self.step)

    def _starts(self, length: int, side: int) -> list[int]:
        stride = max(int(side * (1 - OVERLAP)) // self.step * self.step, min(self.step, side))
        return [*range(0, length - side, stride), length - side]

    def _call(self, unit: Tensor) -> Tensor:
        stated, size = self.description, f"{unit.shape[3]}x{unit.shape[2]}"
        black, white = stated.input_range
        mean, std = (unit.new_tensor(each).view(3, 1, 1) for each in (stated.mean, stated.std))
        image = (self._ordered(unit) * (white - black) + black - mean) / std
        try:
            outputs = self.module(image.contiguous())
        except Exception as error:  # Anything, from code that is not ours.
            remedy = "state a `tile`" if is_out_of_memory(error) else "does it need a `multiple`?"
            raise ClearwayError(f"{self.name} fails at {size}: {error}; {remedy}") from error
        output = self._chosen(outputs)
        if not isinstance(output, Tensor) or output.shape != unit.shape:
            given = list(output.shape) if isinstance(output, Tensor) else type(output).__name__
            raise ClearwayError(
                f"{self.name} gives {given} for {list(unit.shape)}; it must keep the shape, and "
                "may need a `multiple` for that"
            )
        black, white = stated.output_range or stated.input_range
        restored = (self._ordered(output).float() - black) / (white - black)
        if abs(restored.mean().item() - 0.5) > 0.5 + FLOAT_OVERSHOOT:
            raise ClearwayError(
                f"{self.name} gives values from {output.min():.3g} to {output.max():.3g}, far "
                f"outside [{black:g}, {white:g}]; check its input_range and output_range"
            )
        return restored

    def _ordered(self, image: Tensor) -> Tensor:
        return image.flip(1) if self.description.channels == "bgr" else image

    def _chosen(self, outputs: object) -> object:
        if isinstance(outputs, Mapping):
            outputs = list(outputs.values())
        several = outputs if isinstance(outputs, list | tuple) else [outputs]
        index, count = self.description.output, len(several)
        if (count != 1) if index is None else not -count <= index < count:
            raise ClearwayError(
                f"{self.name} gives {count} outputs; state which is the picture, from "
                f"`output: 0` to `output: {count - 1}`"
            )
        return several[index or 0]


class RescaledNetwork(ForeignNetwork):
    """A reducible network at a fixed size. Tiles of it would each get their own exposure."""

    def restore(self, tile: Tensor, context: Tensor, window: Window | None = None) -> Tensor:
        size = list(map(self._side, tile.shape[2:], self.fixed_size))
        if list(tile.shape[2:]) == size:
            return self._call(tile)
        copy = F.interpolate(tile, size, mode="bilinear", antialias=True)
        maps = gain_and_offset(copy, self._call(copy))
        gain, offset = (resized(each, *tile.shape[2:]) for each in maps)
        return gain * tile + offset


def _mirrored(image: Tensor, height: int, width: int) -> Tensor:
    """Padded below and to the right. Unlike torch's, NumPy's mirror may exceed the picture."""
    for axis, length in ((2, height), (3, width)):
        if extra := length - image.shape[axis]:
            indices = np.pad(np.arange(image.shape[axis]), (0, extra), "reflect")
            image = image.index_select(axis, torch.from_numpy(indices).to(image.device))
    return image


def _fade(side: int) -> Tensor:
    """Never 0, since at the picture's edge a tile is alone."""
    inward = torch.minimum(torch.arange(side), torch.arange(side).flip(0)) / (side * OVERLAP)
    return ((inward - 0.25) * 2).clamp(1e-4, 1)
