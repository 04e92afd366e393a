"""Runs a network on pictures of any size and type."""

import copy
import math
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from clearway.restoration.acceleration import Replayed, with_half_weights
from clearway.restoration.pixels import (
    as_array,
    as_tensor,
    blended,
    check_array,
    from_unit,
    to_unit,
)
from clearway.restoration.reducing import (
    REDUCTIONS,
    Adjustment,
    gain_and_offset,
    reduction_for,
    shrunk,
)
from clearway.restoration.tiling import in_tiles, padded, survey_copy
from clearway.runtime.devices import choose_device
from clearway.runtime.memory import keep_picture_buffers, release_freed_memory
from clearway_models.compiling import can_compile
from clearway_models.errors import ClearwayError
from clearway_models.networks import ImportedNetwork
from clearway_models.networks.base import Network, Window

MAX_STRENGTH = 2.0
# A tile's side, margins included. Up to 3 times its area goes whole: 1080p on a CPU, 4K on a GPU.
CPU_TILE, CUDA_TILE = 864, 1728
# Compiling takes about a minute and saves about a millisecond a frame.
COMPILE_FROM_FRAMES = 50_000


def check_strength(strength: float) -> None:
    if not 0 <= strength <= MAX_STRENGTH:
        raise ClearwayError(f"strength must be from 0 to {MAX_STRENGTH:g}, not {strength}")


def _if_finite(pixels: Tensor, total: Tensor) -> Tensor:
    """Stored as integers, NaN would pass for black. This waits for the GPU, so no graph has it."""
    if not math.isfinite(total.item()):
        raise ClearwayError("the model gave values that are not finite (NaN or infinity)")
    return pixels


class Restorer:
    """Holds its own fp32 copy of `network`, so one that is being trained is left as it is."""

    def __init__(
        self, network: Network, device: str | torch.device | None = None, tile: int | None = None
    ) -> None:
        self.device = choose_device(device)
        self._cuda = self.device.type == "cuda"
        self.tile = tile or (CUDA_TILE if self._cuda else CPU_TILE)
        self.network = copy.deepcopy(network).eval().requires_grad_(False)
        self.network.to(self.device, torch.float32)
        # A user's module may use views that need the plain layout, or wait for the host.
        self._trusted = not isinstance(network, ImportedNetwork)
        if self._trusted:
            self.network.to(memory_format=torch.channels_last)
        self._as_published = isinstance(network, ImportedNetwork) and network.as_published
        self._half = self._cuda and not self._as_published
        self._working = with_half_weights(self.network) if self._half else self.network
        self.expect_frames(0)
        keep_picture_buffers()

    def restore(
        self, array: np.ndarray, strength: float = 1.0, *, reduction: int | None = None
    ) -> np.ndarray:
        """Restore grey, grey and alpha, RGB or RGBA pixels, keeping the shape, type and alpha.

        uint8 and uint16 span their full range, and floats span [0, 1]. A strength of 0 changes
        nothing, and one above 1 exaggerates. The default network works on a copy that is
        `reduction` times smaller, chosen by size if not given; 1 runs it on the picture itself.
        """
        check_array(array)
        layers = np.atleast_3d(array)
        colours = 3 if layers.shape[2] >= 3 else 1
        image = as_tensor(layers[..., :colours])
        if image.dtype == torch.float64:  # Apple's GPU has no such type.
            image = image.float()
        restored = as_array(self.restore_tensor(image, None, strength, reduction))
        if layers.shape[2] > colours:
            restored = np.concatenate([restored, layers[..., colours:]], 2)
        return np.ascontiguousarray(restored, array.dtype).reshape(array.shape)

    @torch.no_grad()
    def context(self, image: Tensor, reduction: int | None = None) -> Tensor:
        """What the network makes of the whole of `image`, in fp32 on `device`."""
        if (factor := self._factor(image, reduction)) > 1:
            return self._survey_whole(shrunk(image, factor, self.device), False)
        if self._needs_tiles(image):
            small = survey_copy(image, self.network, self.device)
            release_freed_memory()
            return self._survey(small)
        return self._survey_whole(image.to(self.device))

    @torch.no_grad()
    def restore_tensor(
        self,
        image: Tensor,
        context: Tensor | None = None,
        strength: float = 1.0,
        reduction: int | None = None,
    ) -> Tensor:
        """Restore (N, 1 or 3, H, W) pixels under `context`, or under their own.

        Types and ranges are those of `restore`. The result has the type and device of `image`.
        """
        check_strength(strength)
        if (factor := self._factor(image, reduction)) > 1:
            if self._needs_tiles(image):  # Then only strips of it go to the device.
                return _if_finite(*self._run_reduced(image, context, strength, factor))
            result = self._run_reduced_whole(image.to(self.device), context, strength, factor)
            return _if_finite(*result).to(image.device)
        if not self._needs_tiles(image):
            result = self._run_whole(image.to(self.device), context, strength)
            return _if_finite(*result).to(image.device)
        shared = self.context(image, 1) if context is None else context

        def restore_tile(tile: Tensor, window: Window) -> Tensor:
            result = self._run(tile.to(self.device), shared, strength, window)
            return _if_finite(*result).to(image.device)

        return in_tiles(image, self.network, self.tile, restore_tile)

    def expect_frames(self, count: int) -> None:
        """Announce `count` frames of one size, so that a long job on a GPU is compiled."""
        self._survey_whole: Callable[..., Tensor] = self._survey
        self._run_whole: Callable[..., tuple[Tensor, Tensor]] = self._run
        self._run_reduced_whole: Callable[..., tuple[Tensor, Tensor]] = self._run_reduced
        if self._cuda and self._trusted:
            compiled = count >= COMPILE_FROM_FRAMES and can_compile(self.device)
            self._survey_whole = Replayed(self._survey, compiled)
            self._run_whole = Replayed(self._run, compiled)
            self._run_reduced_whole = Replayed(self._run_reduced, compiled)

    def _factor(self, image: Tensor, reduction: int | None) -> int:
        if reduction not in (None, *REDUCTIONS):
            raise ClearwayError(f"reduction must be one of {REDUCTIONS}, not {reduction}")
        if not self.network.reducible:
            return 1
        return int(reduction or reduction_for(*image.shape[2:]))

    def _needs_tiles(self, image: Tensor) -> bool:
        return not self._as_published and image.shape[2] * image.shape[3] > 3 * self.tile**2

    def _prepared(self, image: Tensor) -> Tensor:
        unit = padded(to_unit(image), self.network.multiple)
        return unit if self._trusted else unit.contiguous()

    def _precision(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.float16, self._half, cache_enabled=False)

    def _survey(self, image: Tensor, pad: bool = True) -> Tensor:
        """A reduced copy is not padded: that would shift its thumbnail from the picture's."""
        with self._precision():
            return self._working.context(self._prepared(image) if pad else image).float()

    def _run(
        self, image: Tensor, context: Tensor | None, strength: float, window: Window | None = None
    ) -> tuple[Tensor, Tensor]:
        """The pixels, and a sum that is finite only if all that the network gave is."""
        unit = self._prepared(image)
        with self._precision():
            if context is None:  # Some networks find their context in the same pass.
                restored = self._working(unit)
            else:
                restored = self._working.restore(unit, context, window)
        total = restored.sum(dtype=torch.float32)
        restored = blended(unit, restored, strength)
        return from_unit(restored[..., : image.shape[2], : image.shape[3]], image), total

    def _run_reduced(
        self, image: Tensor, context: Tensor | None, strength: float, factor: int
    ) -> tuple[Tensor, Tensor]:
        """As `_run`, by the fast path."""
        small = shrunk(image, factor, self.device)
        context = self._survey(small, False) if context is None else context
        with self._precision():
            restored = self._working.restore(padded(small, self.network.multiple), context)
        restored = restored[..., : small.shape[2], : small.shape[3]].float()
        curve = partial(self.network.exposed, context=context)
        gain, offset = gain_and_offset(curve(small), restored)
        return Adjustment(factor, offset, gain, curve).applied(image, strength), restored.sum()
