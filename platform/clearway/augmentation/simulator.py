"""What `clearway.simulator` returns."""

from __future__ import annotations

import os
from collections.abc import Sequence
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from clearway.augmentation import pictures
from clearway.augmentation.depth import given_depth, only_one
from clearway.augmentation.presets import PRESETS, Ends, Preset, preset
from clearway.runtime.memory import keep_picture_buffers
from clearway.runtime.records import seed_of
from clearway_models.errors import ClearwayError, suggestion
from clearway_models.simulation.depth import NEAR, prior_depth
from clearway_models.simulation.pipeline import simulate
from clearway_models.simulation.settings import Synthesis

if TYPE_CHECKING:
    from clearway.augmentation.for_albumentations import AlbumentationsWeather
    from clearway.augmentation.for_torchvision import TorchvisionWeather

type Seeds = int | Sequence[int] | np.ndarray | Tensor | None

USUAL_AMOUNT = (0.1, 0.6)


def _ends(amount: Any) -> Ends:
    ends = tuple(amount) if isinstance(amount, tuple | list) else (amount, amount)
    numbers = len(ends) == 2 and all(isinstance(end, Real) for end in ends)
    if not (numbers and 0 <= ends[0] <= ends[1] <= 1):
        raise ClearwayError(f"amount: expected a number or (low, high) in [0, 1], not {amount!r}")
    return float(ends[0]), float(ends[1])


def _recipe_settings(recipe: str | os.PathLike[str]) -> Synthesis:
    from clearway.config.recipes import load_config

    return load_config(os.fspath(recipe)).synthesis


def _seeds(seed: Any, count: int) -> list[int]:
    """One for each picture. The first picture of a batch gets what it would get alone."""
    if seed is None:
        seed = torch.randint(2**62, (), device="cpu")
    if isinstance(seed, Tensor | np.ndarray):
        seed = seed.tolist()
    if isinstance(seed, Integral):
        return [seed_of(int(seed), index) for index in range(count)]
    listed = isinstance(seed, Sequence) and all(isinstance(each, Integral) for each in seed)
    if not listed or len(seed) != count:
        raise ClearwayError(f"seed: expected an integer or a list of {count}, not {seed!r}")
    return [seed_of(int(each), 0) for each in seed]


def _checked_chance(p: float) -> float:
    if not (isinstance(p, Real) and 0 <= p <= 1):
        raise ClearwayError(f"p: expected a chance from 0 to 1, not {p!r}")
    return p


class Simulator:
    """Puts pictures in bad weather. It holds settings alone, so threads may share it."""

    def __init__(
        self,
        kind: str | None = None,
        amount: float | Ends | None = None,
        *,
        recipe: str | os.PathLike[str] | None = None,
        paste: bool = False,
    ) -> None:
        self._paste = paste
        if recipe is not None:
            if kind is not None or amount is not None:
                raise ClearwayError("a recipe has its own kinds and amounts; give it alone")
            self.arguments: dict[str, Any] = {"recipe": os.fspath(recipe), "paste": paste}
            self._preset = Preset(_recipe_settings(recipe))
        else:
            kind = "fog" if kind is None else kind
            if kind not in list(PRESETS):
                raise ClearwayError(f"unknown kind '{kind}'; {suggestion(str(kind), PRESETS)}")
            ends = _ends(USUAL_AMOUNT if amount is None else amount)
            self.arguments = {"kind": kind, "amount": ends, "paste": paste}
            self._preset = preset(kind, ends)

    def __repr__(self) -> str:
        return f"Simulator({', '.join(f'{k}={v!r}' for k, v in self.arguments.items())})"

    def __call__[Pictures](
        self, picture: Pictures, *, seed: Seeds = None, depth: Any = None, disparity: Any = None
    ) -> Pictures:
        """An RGB or grey picture, a batch or a list, with its type, shape, dtype and device kept.

        Arrays have their channels last, and tensors first. `seed` is one integer, or one for each
        picture; without it, torch's generator gives one. `depth` grows away from the camera and
        `disparity` toward it, in any unit; without either, the built-in prior guesses.
        """
        return self._on_any(picture, seed, *only_one(depth, disparity))

    def torchvision(
        self, p: float = 0.5, *, depth: str | None = None, disparity: str | None = None
    ) -> TorchvisionWeather:
        """A v2 transform with the chance `p`. `depth` or `disparity` is a key of the sample."""
        from clearway.augmentation.for_torchvision import TorchvisionWeather

        return TorchvisionWeather(self, _checked_chance(p), depth, disparity)

    def albumentations(
        self, p: float = 0.5, *, depth: str | None = None, disparity: str | None = None
    ) -> AlbumentationsWeather:
        """An Albumentations transform with the chance `p`. `depth` or `disparity` is a target."""
        try:
            from clearway.augmentation.for_albumentations import AlbumentationsWeather
        except ModuleNotFoundError as error:
            raise ClearwayError(f"{error}; run: pip install albumentations") from error

        return AlbumentationsWeather(self, _checked_chance(p), depth, disparity)

    def _on_any(self, picture: Any, seed: Seeds, kind: str, maps: Any) -> Any:
        if isinstance(picture, list | tuple):
            return type(picture)(self._on_each(picture, seed, kind, maps))
        batch = pictures.unpack(picture)
        return pictures.pack(self._on_batch(batch, _seeds(seed, len(batch)), kind, maps), picture)

    def _on_each(self, listed: Sequence[Any], seed: Seeds, kind: str, maps: Any) -> list[Any]:
        maps = [None] * len(listed) if maps is None else maps
        if not (isinstance(maps, list | tuple) and len(maps) == len(listed)):
            raise ClearwayError(f"{kind}: a list of {len(listed)} pictures needs a list of as many")
        results = []
        for picture, own, own_map in zip(listed, _seeds(seed, len(listed)), maps, strict=True):
            batch = pictures.unpack(picture)
            result = self._on_batch(batch, [own] * len(batch), kind, own_map)
            results.append(pictures.pack(result, picture))
        return results

    def _on_batch(self, batch: Tensor, seeds: list[int], kind: str, maps: Any) -> Tensor:
        result = batch.clone()
        if not (len(batch) and self._preset.strength):
            return result
        keep_picture_buffers()
        depth = None if maps is None else given_depth(maps, kind, batch)
        step = 1 if batch.is_cpu else len(batch)  # One picture stays in a CPU's cache.
        with torch.inference_mode(), torch.autocast(batch.device.type, enabled=False):
            for first in range(0, len(batch), step):
                rows = slice(first, first + step)
                rgb = pictures.read_rgb(batch[rows])
                rgb = self._on_rgb(rgb, None if depth is None else depth[rows], seeds[rows])
                pictures.write_rgb(rgb, result[rows])
        return result

    def _on_rgb(self, rgb: Tensor, depth: Tensor | None, seeds: list[int]) -> Tensor:
        settings, farthest, strength, coarse = self._preset
        if farthest == NEAR:
            depth = torch.full_like(rgb[:, :1], NEAR)
        elif depth is None:
            depth = prior_depth(rgb.cpu(), coarse).to(rgb.device).clamp_(max=farthest)
        else:
            depth = depth.clamp(max=farthest)
        own = torch.tensor(seeds, device=rgb.device)
        seen = simulate(rgb, depth, own, settings, ["low_hazy"], self._paste).images["low_hazy"]
        return seen if strength == 1 else rgb.lerp_(seen, strength)
