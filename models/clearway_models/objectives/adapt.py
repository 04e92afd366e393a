"""The objective that fits a model to a camera: tiles at full resolution, judged as whole frames."""

import copy
from collections.abc import Mapping
from typing import ClassVar

import torch
from torch import Tensor
from torch.nn import functional as F

from clearway_models.networks.base import Network
from clearway_models.objectives.base import Batch, Objective
from clearway_models.objectives.losses import (
    forgiving_overshoot,
    log_error_loss,
    ssim_loss,
)

KNOTS, GRID = 24, 3
OVER_TEACHER = 1.12


def _part(planes: Tensor, place: Tensor, side: int, beyond: str) -> Tensor:
    """Each sample's own rectangle of `planes`, at `side` by `side`."""
    centres = (torch.arange(side, device=planes.device) + 0.5) / side
    top, left, height, width = place.split(1, 1)
    down, across = top + height * centres[:, None], left + width * centres
    grid = torch.stack(torch.broadcast_tensors(across, down), -1)[:, 0] * 2 - 1
    return F.grid_sample(planes.float(), grid, padding_mode=beyond, align_corners=False)


def restore_tiles(network: Network, tiles: Tensor, whole: Tensor, place: Tensor) -> Tensor:
    """Under the context of the whole frame. A `Window` would be one for all of the batch."""
    context = network.context(whole)
    if context.shape[2:] != (1, 1):
        context = _part(context, place, KNOTS, "border")
    return network.restore(tiles, context).float()


def shapes_loss(image: Tensor, truth: Tensor) -> Tensor:
    """The error at the size of distant boats and people, which noise and tones would outweigh."""
    error = F.avg_pool2d(image - truth, 4)
    band = error - F.avg_pool2d(error, 11, 1, 5, count_include_pad=False)
    return (band.square().mean((1, 2, 3)) + 1e-6).sqrt().mean()


def faint_shapes(tiles: Tensor) -> tuple[Tensor, Tensor]:
    """A shape in each cell of a grid, to add to `tiles`, and the same less its blur."""
    count, cell = len(tiles), tiles.shape[2] // GRID

    def drawn(low: float, high: float) -> Tensor:
        return low + (high - low) * torch.rand(count, 1, GRID, 1, GRID, 1, device=tiles.device)

    offsets = torch.arange(cell, device=tiles.device) - cell / 2
    tall, wide = (cell * drawn(0.25, 0.6) ** 2 + 1 for _ in range(2))
    down = tall - (offsets[:, None, None] - drawn(-4, 4)).abs()
    across = wide - (offsets - drawn(-4, 4)).abs()
    cover = (torch.minimum(down, across) / drawn(1, 4) + 0.5).clamp(0, 1)
    shapes = cover * drawn(-1, 0.6).sign() * drawn(4, 12) / 255
    spare = tiles.shape[2] - GRID * cell
    shapes = F.pad(shapes.reshape(count, 1, GRID * cell, GRID * cell), [0, spare, 0, spare])
    around = F.avg_pool2d(F.avg_pool2d(shapes, (25, 1), 1, (12, 0)), (1, 25), 1, (0, 12))
    return shapes, shapes - around


class AdaptObjective(Objective):
    WEIGHTS: ClassVar = {"l1": 1.0, "log_error": 0.03, "ssim": 1.0, "shapes": 1.0, "faint": 0.2}
    TILED = True
    SMALLEST_CROP = 48

    def __init__(self, network: Network, weights: Mapping[str, float]) -> None:
        super().__init__(network, weights)
        self.teacher = copy.deepcopy(network).requires_grad_(False)

    def forward(self, batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
        tile, truth = batch["input"], batch["target"]
        restored = restore_tiles(self.network, tile, batch["whole"], batch["place"])
        forgiven = forgiving_overshoot(restored, truth)
        terms = {
            "l1": F.l1_loss(forgiven, truth),
            "log_error": log_error_loss(forgiven, truth),
            "ssim": ssim_loss(forgiven, truth),
            "shapes": shapes_loss(forgiven, truth),
        }
        if self.weights["faint"]:
            count = max(1, len(tile) // 4)
            some = {role: each[:count] for role, each in batch.items()}
            terms["faint"] = self._faint_loss(some, restored[:count])
        return self.weighted(terms), terms

    def _faint_loss(self, batch: Batch, restored: Tensor) -> Tensor:
        """By how much less new objects show than under the weights that training began with.

        Smoothing noise away is the cheapest gain in every other term, and would take them with it.
        """
        tile, whole, place = batch["input"], batch["whole"], batch["place"]
        shapes, pattern = faint_shapes(tile)
        corner, size = place.split(2, 1)
        around = torch.cat([-corner / size, 1 / size], 1)  # The whole, as shares of the tile.
        small = _part(shapes, around, whole.shape[2], "zeros")
        pasted = (tile + shapes).clamp(0, 1), (whole + small).clamp(0, 1)

        def gains(change: Tensor) -> Tensor:
            seen, given = (
                F.avg_pool2d(x * pattern, tile.shape[2] // GRID) for x in (change, shapes)
            )
            return seen.mean(1, keepdim=True) / (given + 1e-9)

        with torch.no_grad():
            after, before = (
                restore_tiles(self.teacher, *x, place) for x in (pasted, (tile, whole))
            )
            least = OVER_TEACHER * gains(after - before).clamp(min=0.5)
        own = gains(restore_tiles(self.network, *pasted, place) - restored)
        changed = (batch["target"] != tile).flatten(1).any(1).view(-1, 1, 1, 1)
        return ((1 - own / least).relu() * changed).mean()
