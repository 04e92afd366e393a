"""Things put into the scene. Without them, haze would never meet a near edge or a true black."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from clearway_models.simulation.draws import Draws
from clearway_models.simulation.shapes import places, rounded

STANDING = 3


def _surface(photo: Tensor, draws: Draws, brightness: tuple[float, float]) -> Tensor:
    """Texture from elsewhere in the photo, partly painted over."""
    paint = draws.uniform() * draws.tint(0.3)
    surface = torch.lerp(photo.flip(2, 3), paint.clamp(max=1), draws.uniform((0, 0.7)))
    return surface * draws.log_uniform(brightness)


def add_standing(scene: Sequence[Tensor], draws: Draws) -> tuple[Tensor, Tensor]:
    """Vehicles and poles in a photo and its depth, each as far away as the ground at its foot."""
    photo, ground = scene
    surface, depth = _surface(photo, draws, (0.4, 1)), ground
    for _ in range(STANDING):
        foot, column = draws.uniform((0.5, 1)), draws.uniform()
        size, pole = (foot - 0.4) * draws.log_uniform((0.15, 0.8)), draws.chance(0.3)
        height = torch.where(pole, draws.uniform((0.2, 0.7)), size)
        width = size * torch.where(pole, 0.08, draws.uniform((0.6, 1.4)))
        at = torch.cat([column, foot], 3) * 2 - 1
        distance = F.grid_sample(ground, at, padding_mode="border", align_corners=False)
        shown = rounded(photo, foot - height / 2, column, height, width) * (distance < depth + 0.3)
        photo, depth = torch.lerp(photo, surface, shown), torch.lerp(depth, distance, shown)
    return photo, depth


def add_near(scene: Sequence[Tensor], draws: Draws) -> tuple[Tensor, Tensor]:
    """A photo with a bonnet, a mast or something that passes close by, and the mask of that."""
    photo = scene[0]
    down, across = places(photo)
    edge = draws.uniform((0.78, 0.95)) + draws.uniform((0, 0.4)) * (across - 0.5) ** 2
    bonnet = ((down - edge) * photo.shape[2]).clamp(0, 1)
    line = draws.uniform() + draws.normal() * 0.2 * (down - 0.5)
    mast = ((draws.log_uniform((0.004, 0.05)) - (across - line).abs()) * photo.shape[3]).clamp(0, 1)
    size = draws.log_uniform((0.05, 0.5))
    passer = rounded(
        photo, draws.uniform(), draws.uniform(), size, size * draws.uniform((0.5, 1.5))
    )
    which = draws.uniform()
    mask = torch.where(which < 0.25, bonnet, torch.where(which < 0.45, mast, passer))
    return torch.lerp(photo, _surface(photo, draws, (0.02, 0.8)), mask), mask
