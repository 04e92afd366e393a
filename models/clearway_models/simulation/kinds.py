"""Which kind of trouble each sample has. Each `share` is of the samples that are still left."""

from typing import NamedTuple

import torch
from torch import Tensor

from clearway_models.colour import luma
from clearway_models.simulation.draws import Draws
from clearway_models.simulation.settings import Synthesis

UNTOUCHED_NIGHT_PHOTOS = 3  # Times as often as others: darkness alone must not ask for light.


class Kinds(NamedTuple):
    untouched: Tensor
    night: Tensor  # May be untouched too.
    relit: Tensor  # Night made from a photo by day.
    underexposed: Tensor
    darkened: Tensor
    ground_fog: Tensor
    dense_fog: Tensor

    @property
    def hazed(self) -> Tensor:
        """By even haze or weather."""
        return ~(self.untouched | self.underexposed | self.ground_fog | self.dense_fog)


def _taken_at_night(photo: Tensor, under: float) -> Tensor:
    """Dark as a whole, and where the sky would be: a dark road under a bright one is not."""
    if not under:
        return photo.new_zeros(len(photo), 1, 1, 1, dtype=torch.bool)
    rows = luma(photo[:, :, ::4, ::4]).mean(3, keepdim=True)
    upper = rows[:, :, : rows.shape[2] // 3 + 1]
    return torch.maximum(rows.mean(2, keepdim=True), upper.mean(2, keepdim=True)) < under


def _recedes_upward(depth: Tensor) -> Tensor:
    upper, lower = (half.mean((2, 3), keepdim=True) for half in depth.tensor_split(2, 2))
    return upper > lower + 0.3


def draw_kinds(photo: Tensor, depth: Tensor, settings: Synthesis, draws: Draws) -> Kinds:
    def chance(name: str, share: float | Tensor, among: Tensor) -> Tensor:
        if isinstance(share, Tensor) or 0 < share < 1:
            return draws.record(name, draws.stream(name).chance(share) & among)
        return draws.record(name, among & bool(share))

    by_night = _taken_at_night(photo, settings.night.photos_under)
    clear, ground = settings.clear_share, settings.ground_fog.share
    share = clear and clear * torch.where(by_night, UNTOUCHED_NIGHT_PHOTOS, 1)
    untouched = chance("untouched", share, torch.ones_like(by_night))
    relit = chance("relit", settings.night.share, ~by_night)
    night = draws.record("night", relit | by_night)
    left, others = ~(untouched | night), []
    for name, own_share in (
        ("underexposed", settings.underexposure.share),
        ("darkened", settings.darkening.share),
        ("ground_fog", ground and ground * _recedes_upward(depth)),
        ("dense_fog", settings.dense_fog.share),
    ):
        others.append(chance(name, own_share, left))
        left = left & ~others[-1]
    return Kinds(untouched, night, relit, *others)
