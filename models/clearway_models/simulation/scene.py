"""Other scenes made from one photo: other colours, light and sky, and lamp-lit night."""

from typing import NamedTuple

import torch
from torch import Tensor

from clearway_models.simulation.arithmetic import exp, power
from clearway_models.simulation.camera import RESPONSE
from clearway_models.simulation.choosing import choose, needed_by
from clearway_models.simulation.depth import sky_mask
from clearway_models.simulation.draws import Draws
from clearway_models.simulation.settings import Night, Scene

LAMPS = 32
TYPICAL_DEPTH = 3.0


def vary_scene(
    photo: Tensor, depth: Tensor, darkened: Tensor, settings: Scene, draws: Draws
) -> tuple[Tensor, Tensor]:
    """The photo and its depth, changed so that a few hundred photos cannot be memorised."""
    varied = draws.record("varied", draws.chance(settings.share))
    image, uneven = _vary(
        needed_by(varied, photo), needed_by(varied, depth), darkened, settings, draws
    )
    return choose(varied, image, photo), choose(varied, uneven, depth)


def _vary(
    photo: Tensor, depth: Tensor, darkened: Tensor, settings: Scene, draws: Draws
) -> tuple[Tensor, Tensor]:
    height, width = photo.shape[2:]
    sky = sky_mask(depth)
    grey = photo.mean(1, keepdim=True)
    # A darkened sample must come back well exposed, so its truth keeps the photo's tones.
    scope = torch.where(darkened, 0.4, 1.0)
    saturation = 1 + scope * (draws.uniform(settings.saturation) - 1)
    shifted = torch.lerp(photo, photo.roll(1, 1), 0.2 * scope * draws.normal())
    image = torch.lerp(grey.expand_as(photo), shifted, saturation)
    image = (image * draws.tint(settings.tint * scope)).clamp(0, 1)
    nudge = draws.log_uniform((0.9, 1.12))
    image = power(image, torch.where(darkened, nudge, draws.log_uniform(settings.gamma)))

    overcast = draws.chance(settings.overcast_share * ~darkened) * draws.uniform((0.6, 1))
    cloud = (draws.uniform((0.7, 1)) * draws.tint(0.025)).clamp(max=1)
    image = torch.lerp(image, cloud, overcast * sky)
    shaded = draws.chance(settings.shade_share) & ~darkened
    shade = (0.4 * draws.smooth_field(4, height, width) - draws.uniform((0, 0.5))).clamp(max=0.15)
    image = (image * exp(shade * shaded)).clamp(0, 1)

    jitter = settings.depth_jitter * scope * draws.uniform() * draws.smooth_field(5, height, width)
    uneven = (depth * exp(jitter * (1 - sky))).clamp(max=depth.clamp(min=6.5))
    far_sky = draws.chance(0.5)
    flattened = draws.chance(settings.flatten_share * scope) * draws.uniform((0.1, 0.9))
    # Without this a network would learn the ramp of the depth prior by heart.
    uneven = uneven + (TYPICAL_DEPTH - uneven) * flattened * (1 - far_sky * sky)
    return image, uneven


class LampLit(NamedTuple):
    image: Tensor
    airlight: Tensor


def light_lamps(photo: Tensor, depth: Tensor, settings: Night, draws: Draws) -> LampLit:
    """The photo at night, and the light that haze would scatter there: a veil, and glow."""
    height, width = photo.shape[2:]
    longest = max(height, width)
    rows, columns = draws.uniform(count=LAMPS) * height, draws.uniform(count=LAMPS) * width
    lit = draws.log_uniform((4, LAMPS))
    order = torch.arange(LAMPS, device=photo.device).view(-1, 1, 1)
    # Some lamps are always bright: they are what tells night from an underexposed day.
    strength = torch.where(order < 3, 1.0, draws.log_uniform((0.15, 1), LAMPS)) * (order < lit)
    cast = draws.tint(0.25) * (0.12 * (1 - torch.arange(3, device=photo.device))).exp().view(
        3, 1, 1
    )
    colours = cast.transpose(1, 2) * (0.25 * draws.normal(3 * LAMPS)).view(-1, LAMPS, 3, 1).exp()
    colours = strength * colours / colours.amax(2, keepdim=True)
    size = draws.log_uniform((0.005, 0.014)) * longest * strength.clamp(min=0.15).sqrt()

    def spots(radius: Tensor) -> Tensor:
        """The lamps as Gaussians, which separate into rows and columns."""
        down = (-(((torch.arange(height, device=photo.device) - rows) / radius) ** 2)).exp()
        across = (-(((torch.arange(width, device=photo.device) - columns) / radius) ** 2)).exp()
        by_row = (colours * down).flatten(2).transpose(1, 2)
        return (by_row @ across[:, :, 0]).view(-1, 3, height, width)

    reach = draws.log_uniform((0.06, 0.25)) * longest
    pools = spots(reach.expand_as(size)) * (3 / lit).sqrt()
    halo = spots(4 * size)
    ambient = draws.log_uniform(settings.ambient) * (cast / cast.amax(1, keepdim=True)).sqrt()
    light = (ambient + draws.uniform((0.2, 1.3)) * pools + halo) * (1 - 0.85 * sky_mask(depth))
    scene = power(photo, RESPONSE * draws.uniform((1, 1.4))) * light + 8 * spots(size) + 0.1 * halo

    veil = draws.uniform(settings.airlight) ** RESPONSE * (cast / cast.mean(1, keepdim=True)).sqrt()
    glow = draws.uniform(settings.glow) * (0.3 * pools + 0.5 * spots(11 * size) + halo)
    return LampLit(*(power(each.clamp(max=1), 1 / RESPONSE) for each in (scene, veil + glow)))
