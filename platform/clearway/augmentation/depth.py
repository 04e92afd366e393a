"""Puts the caller's depth or disparity on the simulation's scale."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from clearway.augmentation.pictures import Picture, as_plain_tensor
from clearway_models.errors import ClearwayError
from clearway_models.simulation.depth import fill_holes, from_disparity

COUNTED_ROWS = 120  # Enough to find a map's percentiles.


def only_one[Value](depth: Value | None, disparity: Value | None) -> tuple[str, Value | None]:
    """Which of the two was given, and its value."""
    if depth is not None and disparity is not None:
        raise ClearwayError("give depth or disparity, not both")
    return ("depth", depth) if disparity is None else ("disparity", disparity)


def _without_holes(maps: Tensor, kind: str) -> Tensor:
    low, high = maps.aminmax()
    if low > 0 if kind == "depth" else (high - low).isfinite():
        return maps
    filled = []
    for values in maps[:, 0].cpu().numpy():
        holes = ~(values > 0 if kind == "depth" else np.isfinite(values))
        if holes.all():
            raise ClearwayError(f"{kind}: a map holds no usable value")
        filled.append(fill_holes(values, holes))
    return torch.from_numpy(np.stack(filled))[:, None].to(maps.device)


def given_depth(values: Picture, kind: str, batch: Tensor) -> Tensor:
    """(N, 1, H, W) beside `batch`, from a map of `kind` for each picture or one for them all."""
    maps, (count, _, *size) = as_plain_tensor(values, kind), batch.shape
    sides = [side for side in maps.shape if side != 1]
    if sides[-2:] != size or np.prod(sides[:-2]) not in (1, count):
        raise ClearwayError(
            f"{kind}: expected a map of the shape {tuple(size)}, or one for each picture, "
            f"not {tuple(maps.shape)}"
        )
    maps = _without_holes(maps.to(batch.device, torch.float32).reshape(-1, 1, *size), kind)
    disparity = maps.reciprocal() if kind == "depth" else maps
    return from_disparity(disparity, max(1, min(size) // COUNTED_ROWS)).expand(count, -1, -1, -1)
