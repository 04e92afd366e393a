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
    rows = luma(photo[:, :, ::4, ::4]).mean(3, keepdim=True)
    upper = rows[:, :, : rows.shape[2] // 3 + 1]
    return torch.maximum(rows.mean(2, keepdim=True), upper.mean(2, keepdim=True)) < under


def draw_kinds(photo: Tensor, settings: Synthesis, draws: Draws) -> Kinds:
    def chance(name: str, share: float | Tensor, among: Tensor) -> Tensor:
        return draws.record(name, draws.stream(name).chance(share) & among)

    by_night = _taken_at_night(photo, settings.night.photos_under)
    share = settings.clear_share * torch.where(by_night, UNTOUCHED_NIGHT_PHOTOS, 1)
    untouched = chance("untouched", share, torch.ones_like(by_night))
    relit = chance("relit", settings.night.share, ~by_night)
    night = draws.record("night", relit | by_night)
    left, others = ~(untouched | night), []
    for name, stage in (
        ("underexposed", settings.underexposure),
        ("darkened", settings.darkening),
        ("ground_fog", settings.ground_fog),
        ("dense_fog", settings.dense_fog),
    ):
        others.append(chance(name, stage.share, left))
        left = left & ~others[-1]
    return Kinds(untouched, night, relit, *others)
