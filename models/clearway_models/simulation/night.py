"""Lamp-lit night, and the light that haze scatters there: a veil, and glow."""

from collections.abc import Sequence

import torch
from torch import Tensor

from clearway_models.simulation.arithmetic import power, softened
from clearway_models.simulation.depth import sky_mask
from clearway_models.simulation.draws import Draws
from clearway_models.simulation.sensor import RESPONSE
from clearway_models.simulation.settings import Night
from clearway_models.simulation.shapes import spots

LAMPS = 32


def _cast(draws: Draws) -> Tensor:
    tint = draws.tint(0.25)
    return tint * (0.12 * (1 - torch.arange(3, device=tint.device))).exp().view(3, 1, 1)


def _airlight(glow: Tensor, cast: Tensor, settings: Night, draws: Draws) -> Tensor:
    veil = draws.uniform(settings.airlight) ** RESPONSE * (cast / cast.mean(1, keepdim=True)).sqrt()
    return power((veil + draws.uniform(settings.glow) * glow).clamp(max=1), 1 / RESPONSE)


def own_glow(photo: Tensor, settings: Night, draws: Draws) -> Tensor:
    """The airlight of a photo that was taken at night, from its own lights."""
    lights = power(photo, 2 * RESPONSE)
    return _airlight(2 * softened(lights, 6) + softened(lights, 20), _cast(draws), settings, draws)


def light_lamps(
    images: Sequence[Tensor], depth: Tensor, settings: Night, draws: Draws
) -> tuple[Tensor, Tensor]:
    """The first image, taken by day, as it would be at night, and its airlight."""
    photo = images[0]
    rows, columns = draws.uniform(count=LAMPS), draws.uniform(count=LAMPS)
    lit = draws.log_uniform((4, LAMPS))
    order = torch.arange(LAMPS, device=photo.device).view(-1, 1, 1)
    # Some lamps are always bright: they are what tells night from an underexposed day.
    strength = torch.where(order < 3, 1.0, draws.log_uniform((0.15, 1), LAMPS)) * (order < lit)
    cast = _cast(draws)
    colours = cast.transpose(1, 2) * (0.25 * draws.normal(3 * LAMPS)).view(-1, LAMPS, 3, 1).exp()
    colours = strength * colours / colours.amax(2, keepdim=True)
    size = draws.log_uniform((0.005, 0.014)) * strength.clamp(min=0.15).sqrt()

    def lamps(radius: Tensor) -> Tensor:
        return spots(photo, rows, columns, radius, colours)

    pools, halo = lamps(draws.log_uniform((0.06, 0.25))) * (3 / lit).sqrt(), lamps(4 * size)
    ambient = draws.log_uniform(settings.ambient) * (cast / cast.amax(1, keepdim=True)).sqrt()
    light = (ambient + draws.uniform((0.2, 1.3)) * pools + halo) * (1 - 0.85 * sky_mask(depth))
    scene = power(photo, RESPONSE * draws.uniform((1, 1.4))) * light + 8 * lamps(size) + 0.1 * halo
    glow = 0.3 * pools + 0.5 * lamps(11 * size) + halo
    return power(scene.clamp(max=1), 1 / RESPONSE), _airlight(glow, cast, settings, draws)
