"""What the lens and the dirt on it do. Every image of a sample gets the same, the truth too."""

from collections.abc import Sequence

import torch
from torch import Tensor

from clearway_models.colour import lifted
from clearway_models.simulation.arithmetic import softened
from clearway_models.simulation.draws import Draws
from clearway_models.simulation.shapes import places, spots

SPOTS = 10


def _blots(image: Tensor, radius: tuple[float, float], draws: Draws) -> Tensor:
    rows, columns = draws.uniform(count=SPOTS), draws.uniform(count=SPOTS)
    present = draws.uniform(count=SPOTS) < draws.uniform((0.15, 1))
    strength = present * draws.log_uniform((0.2, 3), SPOTS)
    return spots(image, rows, columns, draws.log_uniform(radius, SPOTS), strength).clamp_(max=1)


def vignette(images: Sequence[Tensor], draws: Draws) -> list[Tensor]:
    down, across = places(images[0])
    row, column = draws.uniform((0.4, 0.6), 2).split(1, 1)
    kept = 1 - draws.uniform((0.1, 0.7)) * ((down - row) ** 2 + (across - column) ** 2)
    return [image * kept for image in images]


def flare(images: Sequence[Tensor], draws: Draws) -> list[Tensor]:
    """A cheap camera's washed-out look: no true black, pale tones and a burnt-out sky."""
    veil, gain = draws.uniform((0.02, 0.12)), draws.uniform((0.9, 1.35)).clamp(min=1)
    shadows = draws.uniform((1, 1.8))
    return [(veil + (1 - veil) * gain * lifted(each, shadows)).clamp_(max=1) for each in images]


def specks(images: Sequence[Tensor], draws: Draws) -> list[Tensor]:
    kept = 1 - _blots(images[0], (0.003, 0.022), draws)
    return [image * kept for image in images]


def drops(images: Sequence[Tensor], draws: Draws) -> list[Tensor]:
    """Drops and smears are far out of focus, so they blur and shade what is behind them."""
    wet, shade = _blots(images[0], (0.015, 0.1), draws), draws.uniform((0.85, 1.05))
    return [torch.lerp(each, (softened(each, 20) * shade).clamp(max=1), wet) for each in images]
