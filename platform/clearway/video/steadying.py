"""Two memories that move with the picture: one of the network's context, one of its output.

The first stops the network's judgement of the haze from wavering. The second takes out the
camera's and the codec's own shimmer, which removing haze amplifies.
"""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from clearway.restoration.reducing import Adjustment, reduction_for, resized, shrunk
from clearway.video.motion import Motion

CONTEXT_SECONDS = 0.5  # How long each memory takes to fade to 1/e.
OUTPUT_SECONDS = 0.25
REFRESH_SECONDS = 0.25  # Between runs of the context network.
DRIFT = 0.05  # A change of light, relative to contrast, that doubles the rate of fading.
# The output's memory is halved from each of these sizes. Finer detail is left as it was made.
OUTPUT_STEPS = (1_000_000, 4_000_000, 16_000_000)
NOISE = 4 / 255  # A larger mismatch in the input is real change, which must show at once.
LARGEST_CORRECTION = 6 / 255  # Bounds any ghost, however wrong the motion is.


def fitted(field: np.ndarray, like: Tensor) -> Tensor:
    """A smooth (h, w) field, at the size of `like` and on its device."""
    return resized(torch.from_numpy(field)[None, None].to(like.device), *like.shape[2:])


class Warp:
    """`shift` is `Motion.shift`, and `like` has the size of the maps to be moved."""

    def __init__(self, shift: np.ndarray, like: Tensor) -> None:
        places, self._blurs = [], []
        for field, dim in zip(shift, (3, 2), strict=True):
            share, count = fitted(field, like), like.shape[dim]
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

    def advance(self, motion: Motion, fresh: Tensor | None) -> None:
        """Move `context` on to the next frame. It glides to the latest, so no refresh shows."""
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


class OutputMemory:
    def __init__(self, restored: Tensor) -> None:
        height, width = restored.shape[2:]
        self._factor = reduction_for(height, width, OUTPUT_STEPS)
        self._shown = self._small(restored)
        self._fading = Fading(OUTPUT_SECONDS)

    def _small(self, restored: Tensor) -> Tensor:
        return shrunk(restored, self._factor, restored.device).contiguous()

    def steady(self, restored: Tensor, motion: Motion) -> Tensor:
        small = self._small(restored)
        trust = self._fading.kept(motion) / (1 + np.square(np.square(motion.mismatch / NOISE)))
        correction = Warp(motion.shift, small).follow(self._shown).sub_(small)
        correction.mul_(fitted(trust, small)).clamp_(-LARGEST_CORRECTION, LARGEST_CORRECTION)
        self._shown = small.add_(correction)
        offset = correction.contiguous(memory_format=torch.channels_last)
        return Adjustment(self._factor, offset).applied(restored)
