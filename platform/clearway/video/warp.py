"""Moves maps of the previous frame to where their content is now, on the maps' own device."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F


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
