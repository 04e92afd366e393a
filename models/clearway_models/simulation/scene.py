"""Other scenes made from one photo: other colours, light and sky, and things put into it.

Without those things, haze would never meet a near edge or a true black.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from clearway_models.simulation.arithmetic import exp, power
from clearway_models.simulation.depth import SKY, sky_mask
from clearway_models.simulation.draws import Draws
from clearway_models.simulation.settings import Scene
from clearway_models.simulation.shapes import places, rounded

TYPICAL_DEPTH = 3.0
STANDING = 3


def vary_scene(
    scene: Sequence[Tensor],
    keeps_tones: Tensor,
    keeps_horizon: Tensor,
    settings: Scene,
    draws: Draws,
) -> tuple[Tensor, Tensor]:
    """A photo and its depth, changed so that a few hundred photos cannot be memorised."""
    photo, depth = scene
    height, width = photo.shape[2:]
    sky = sky_mask(depth)
    grey = photo.mean(1, keepdim=True)
    # A darkened sample must come back well exposed, so its truth keeps the photo's tones.
    scope = torch.where(keeps_tones, 0.4, 1.0)
    saturation = 1 + scope * (draws.uniform(settings.saturation) - 1)
    shifted = torch.lerp(photo, photo.roll(1, 1), 0.2 * scope * draws.normal())
    image = torch.lerp(grey.expand_as(photo), shifted, saturation)
    image = (image * draws.tint(settings.tint * scope)).clamp(0, 1)
    nudge = draws.log_uniform((0.9, 1.12))
    image = power(image, torch.where(keeps_tones, nudge, draws.log_uniform(settings.gamma)))

    overcast = draws.chance(settings.overcast_share * ~keeps_tones) * draws.uniform((0.6, 1))
    cloud = (draws.uniform((0.7, 1)) * draws.tint(0.025)).clamp(max=1)
    image = torch.lerp(image, cloud, overcast * sky)
    shaded = draws.chance(settings.shade_share) & ~keeps_tones
    shade = (0.4 * draws.smooth_field(4, height, width) - draws.uniform((0, 0.5))).clamp(max=0.15)
    image = (image * exp(shade * shaded)).clamp(0, 1)

    jitter = settings.depth_jitter * scope * draws.uniform() * draws.smooth_field(5, height, width)
    uneven = (depth * exp(jitter * (1 - sky))).clamp(max=depth.clamp(min=SKY))
    far_sky = draws.chance(0.5)
    flattened = draws.chance(settings.flatten_share * scope * ~keeps_horizon) * draws.uniform(
        (0.1, 0.9)
    )
    # Without this a network would learn the ramp of the depth prior by heart.
    uneven = uneven + (TYPICAL_DEPTH - uneven) * flattened * (1 - far_sky * sky)
    return image, uneven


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
