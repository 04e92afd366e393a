"""Other scenes made from one photo: other colours, light and sky."""

from collections.abc import Sequence

import torch
from torch import Tensor

from clearway_models.simulation.arithmetic import exp, power
from clearway_models.simulation.depth import sky_mask
from clearway_models.simulation.draws import Draws
from clearway_models.simulation.settings import Scene

TYPICAL_DEPTH = 3.0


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
    uneven = (depth * exp(jitter * (1 - sky))).clamp(max=depth.clamp(min=6.5))
    far_sky = draws.chance(0.5)
    flattened = draws.chance(settings.flatten_share * scope * ~keeps_horizon) * draws.uniform(
        (0.1, 0.9)
    )
    # Without this a network would learn the ramp of the depth prior by heart.
    uneven = uneven + (TYPICAL_DEPTH - uneven) * flattened * (1 - far_sky * sky)
    return image, uneven
