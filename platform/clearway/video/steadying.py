"""Two memories that move with the picture: one of the network's context, one of its output.

The first stops the network's judgement of the haze from wavering. The second takes out the
camera's and the codec's own shimmer, which removing haze amplifies.
"""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from clearway.restoration.pixels import from_unit, to_unit
from clearway.video.motion import Motion, size_within


def resized(maps: Tensor, size: tuple[int, ...]) -> Tensor:
    if maps.shape[2:] == size:
        return maps
    return F.interpolate(maps, size, mode="bilinear", antialias=size[0] < maps.shape[2])


def fitted(field: np.ndarray, like: Tensor) -> Tensor:
    """A smooth (C, h, w) field, at the size of `like` and on its device."""
    uploaded = torch.from_numpy(field)[None].to(like.device)
    return F.interpolate(uploaded, like.shape[2:], mode="bilinear")


class Warp:
    """`shift` is `Motion.shift`, and `like` has the size of the maps to be moved."""

    def __init__(self, shift: np.ndarray, like: Tensor) -> None:
        places, self._blurs = [], []
        for share, dim in zip(fitted(shift, like).split(1, 1), (3, 2), strict=True):
            count = like.shape[dim]
            centres = torch.linspace(1 / count - 1, 1 - 1 / count, count, device=like.device)
            places.append(torch.add(centres if dim == 3 else centres[:, None], share, alpha=2))
            fraction = (share * count).frac_().abs_()
            self._blurs.append(fraction * (1 - fraction) / 2)
        self._places = torch.cat(places).permute(1, 2, 3, 0)

    def sample(self, maps: Tensor, padding: str = "border") -> Tensor:
        return F.grid_sample(maps, self._places, padding_mode=padding, align_corners=False)

    def follow(self, maps: Tensor) -> Tensor:
        """`sample` without its blur, which would build up in a memory that moves at every frame.

        Sampling a fraction f of the way between pixels adds f (1 - f) / 2 of the second
        difference. Torch's bicubic is no substitute: it overshoots small shifts by a third.
        """
        moved = self.sample(maps)
        around = F.pad(moved, (1, 1, 1, 1), mode="replicate")
        across = (around[..., 1:-1, :-2] + around[..., 1:-1, 2:]).sub_(moved, alpha=2)
        down = (around[..., :-2, 1:-1] + around[..., 2:, 1:-1]).sub_(moved, alpha=2)
        moved.addcmul_(across, self._blurs[0], value=-1)
        return moved.addcmul_(down, self._blurs[1], value=-1)


CONTEXT_SECONDS = 0.4  # How long each memory takes to fade to 1/e.
OUTPUT_SECONDS = 0.2
REFRESH_SECONDS = 0.1  # Between runs of the context network.
DRIFT = 0.05  # A change of light, relative to contrast, that doubles the rate of fading.
OUTPUT_PIXELS = 960 * 540  # Finer detail than this is left as the network made it.
NOISE = 4 / 255  # A larger mismatch in the input is real change, which must show at once.
LARGEST_CORRECTION = 6 / 255  # Bounds any ghost, however wrong the motion is.


class Fading:
    """How much of a memory outlasts a frame. Jitter cancels out; lasting change hurries it."""

    def __init__(self, seconds: float) -> None:
        self.seconds, self.drift = seconds, 0.0

    def kept(self, motion: Motion) -> float:
        self.drift += motion.brightening
        kept = math.exp(-motion.seconds / self.seconds * (1 + (self.drift / DRIFT) ** 2))
        self.drift *= kept
        return kept


class ContextMemory:
    """At each point of the scene, the mean of its contexts so far, weighted to the recent ones."""

    def __init__(self, context: Tensor) -> None:
        self.context = self._latest = context
        self._frames = 1.0  # How many frames the mean rests on, after fading.
        self._frames_at = torch.ones_like(context[:, :1])  # Fewer where the scene is new in view.
        self._fading, self._age = Fading(CONTEXT_SECONDS), 0.0

    def wants_refresh(self, motion: Motion) -> bool:
        return self._age + motion.seconds >= REFRESH_SECONDS or abs(motion.brightening) > DRIFT

    def advance(self, motion: Motion, fresh: Tensor | None) -> Tensor:
        """The context for the next frame. It glides towards the latest, so refreshes never show."""
        warp = Warp(motion.shift, self.context)
        moved = warp.follow(self.context)
        if fresh is None:
            self._latest, self._age = warp.follow(self._latest), self._age + motion.seconds
        else:
            self._latest, self._age = fresh, 0.0
        kept = self._fading.kept(motion)
        self._frames = 1 + kept * self._frames
        self._frames_at = 1 + kept * warp.sample(self._frames_at, "zeros")
        # A channel that is the same everywhere speaks for the whole picture, and must stay even.
        even = self._latest.std((2, 3), correction=0, keepdim=True) < 1e-5
        share = 1 / torch.where(even, self._frames, self._frames_at)
        self.context = torch.lerp(moved, self._latest, share)
        return self.context


class OutputMemory:
    def __init__(self, restored: Tensor) -> None:
        self._size = size_within(restored.shape[2:], OUTPUT_PIXELS)
        self._shown = resized(to_unit(restored), self._size)
        self._fading = Fading(OUTPUT_SECONDS)

    def steady(self, restored: Tensor, motion: Motion) -> Tensor:
        unit = to_unit(restored)
        small = resized(unit, self._size)
        trust = self._fading.kept(motion) / (1 + np.square(np.square(motion.mismatch / NOISE)))
        correction = Warp(motion.shift, small).follow(self._shown).sub_(small)
        correction.mul_(fitted(trust[None], small)).clamp_(-LARGEST_CORRECTION, LARGEST_CORRECTION)
        self._shown = small + correction
        return from_unit(unit + resized(correction, unit.shape[2:]), restored)
