"""Random numbers that depend on each sample's seed alone.

They come from a hash, not a generator, so a sample is the same in any batch, on any worker and
device, and after a resume. There is no state to save.
"""

import math
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor

GOLDEN = 0x9E3779B9 - 2**32  # Keeps seed 0 away from the hash's fixed point.
AHEAD = 256  # Hashing many numbers at once costs little more than hashing one.


def _words(values: Tensor) -> Any:
    """int32, which is as near as torch has. NumPy is several times quicker with few numbers."""
    return values.int().numpy() if values.is_cpu else values.int()


def _top_bits(words: Any, count: int) -> Any:
    """Words are signed, so the sign is masked off."""
    top = words >> (32 - count)
    top &= 2**count - 1
    return top


def _folded(words: Any) -> Any:
    top = _top_bits(words, 16)
    top ^= words
    return top


def _scramble(words: Any) -> Any:
    for _ in range(2):
        words = _folded(words)
        words *= 0x45D9F3B
    return _folded(words)


@lru_cache(4)
def _counters(count: int, device: torch.device) -> Any:
    return _scramble(_words(torch.arange(count, dtype=torch.int32, device=device)))


def _uniform(keys: Any, count: int, device: torch.device) -> Tensor:
    bits = _top_bits(_scramble(keys[:, None] ^ _counters(count, device)), 23)
    return torch.as_tensor(bits).float().add_(0.5).mul_(2**-23)


@lru_cache(64)
def _bumps(knots: int, size: int, device: torch.device) -> Tensor:
    places = torch.linspace(0, knots - 1, size, device=device)
    # Far tails would be denormal numbers, which a CPU is very slow at.
    bumps = (-((places[:, None] - torch.arange(knots, device=device)) ** 2).clamp(max=30)).exp()
    return bumps / bumps.square().sum(1, keepdim=True).sqrt()


def _normal(uniform: Tensor) -> Tensor:
    return (2 * uniform).sub_(1).erfinv_().mul_(math.sqrt(2))


class Draws:
    """Draws for a batch, shaped (N, count, 1, 1) so that they broadcast over images.

    Each stage takes a `stream` of its own, so what one draws never shifts another's numbers.
    """

    def __init__(self, seeds: Tensor, number: int = 0) -> None:
        self._seeds, self._number = seeds, number
        self._table = torch.empty(len(seeds), 0, device=seeds.device)
        self._taken = 0
        self.parameters: dict[str, Tensor] = {}

    def stream(self, name: str) -> "Draws":
        number = self._number
        for letter in name:  # Plain arithmetic, which torch.compile can follow.
            number = (number * 1_000_003 + ord(letter)) % (2**31 - 1)
        own = Draws(self._seeds, number)
        own.parameters = self.parameters
        return own

    def stage(self, name: str, share: float | Tensor) -> tuple[Tensor, "Draws"]:
        """The samples that pass through a stage, which is recorded, and the stage's stream."""
        own = self.stream(name)
        return own.record(name, own.chance(share)), own

    def of_rows(self, rows: Tensor) -> "Draws":
        """Some samples' part of this stream, from where it stands."""
        part = Draws(self._seeds.index_select(0, rows), self._number)
        part._taken = self._taken
        return part

    def _keys(self) -> Any:
        return _scramble(_scramble(_words(self._seeds)) ^ (GOLDEN + self._number))

    def _take(self, count: int) -> Tensor:
        self._taken += count
        if self._taken > self._table.shape[1]:
            self._table = _uniform(
                self._keys(), self._taken // AHEAD * AHEAD + AHEAD, self._seeds.device
            )
        return self._table[:, self._taken - count : self._taken, None, None]

    def record(self, name: str, values: Tensor, applied: Tensor | None = None) -> Tensor:
        """Keep each sample's value among its parameters; NaN where it was not `applied`."""
        kept = values.float() if applied is None else torch.where(applied, values, math.nan)
        self.parameters[name] = kept.flatten()
        return values

    def uniform(self, ends: tuple[float, float] = (0, 1), count: int = 1) -> Tensor:
        return (self._take(count) * (ends[1] - ends[0])).add_(ends[0])

    def log_uniform(self, ends: tuple[float, float], count: int = 1) -> Tensor:
        return self.uniform((math.log(ends[0]), math.log(ends[1])), count).exp()

    def normal(self, count: int = 1) -> Tensor:
        return _normal(self._take(count))

    def chance(self, share: float | Tensor) -> Tensor:
        return self._take(1) < share

    def tint(self, spread: float | Tensor) -> Tensor:
        """RGB gains near 1, mostly along the warm-to-cool axis as real light is."""
        warmth = self.normal() * (1 - torch.arange(3, device=self._seeds.device)).view(3, 1, 1)
        return (spread * (warmth + 0.3 * self.normal(3))).exp()

    def smooth_field(
        self, knots: int, height: int, width: int, *, spread: Tensor | float = 1
    ) -> Tensor:
        """(N, 1, H, W) noise of deviation `spread` that changes about `knots` times across."""
        down, across = (_bumps(knots, size, self._seeds.device) for size in (height, width))
        return down @ (spread * self.normal(knots * knots)).reshape(-1, 1, knots, knots) @ across.T

    def white_noise(self, height: int, width: int) -> Tensor:
        """(N, 1, H, W) standard normal noise."""
        keys = _scramble(self._keys() ^ (self._taken + 1))
        self._taken += 1
        return _normal(_uniform(keys, height * width, self._seeds.device)).view(
            -1, 1, height, width
        )
