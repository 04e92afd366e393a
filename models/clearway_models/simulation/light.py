"""Darkening, underexposure and lamp-lit night, and the exposure that a truth should have."""

from collections.abc import Sequence

import torch
from torch import Tensor

from clearway_models.colour import lifted, luma
from clearway_models.simulation.arithmetic import power, softened
from clearway_models.simulation.depth import sky_mask
from clearway_models.simulation.draws import Draws
from clearway_models.simulation.sensor import RESPONSE
from clearway_models.simulation.settings import Night, Underexposure
from clearway_models.simulation.shapes import box, spots

WELL_EXPOSED = 0.42
MOST_GAIN = 6.0
LAMPS = 32


def darken(image: Tensor, alpha: Tensor, beta: Tensor, gamma: Tensor) -> Tensor:
    """beta * (alpha * I) ** gamma"""
    return power(image, gamma).mul_(beta * alpha**gamma)


def brightness(image: Tensor) -> Tensor:
    return luma(image[:, :, ::4, ::4]).mean((2, 3), keepdim=True)


def exposed_to(image: Tensor, level: Tensor | float, weights: Tensor | None = None) -> Tensor:
    """`image`, lifted until its mean under `weights` is `level`. It is never made darker."""
    tones = luma(image[:, :, ::4, ::4])
    share = torch.ones_like(tones) if weights is None else weights[:, :, ::4, ::4] + 1e-4
    share = share / share.sum((2, 3), keepdim=True)
    gain = torch.ones_like(tones[:, :, :1, :1])
    wanted = (gain * level).logit(0.01)
    for _ in range(3):
        reached = (lifted(tones, gain) * share).sum((2, 3), keepdim=True)
        gain = (gain * (wanted - reached.logit(0.01)).exp()).clamp(1, MOST_GAIN)
    return lifted(image, gain).clamp_(max=1)


def _srgb(linear: Tensor) -> Tensor:
    return torch.where(linear < 0.0031308, 12.92 * linear, 1.055 * power(linear, 1 / 2.4) - 0.055)


def underexpose(
    images: Sequence[Tensor], exposure: Tensor, settings: Underexposure, draws: Draws
) -> tuple[Tensor, Tensor]:
    """The first image well exposed, and with `exposure` times that light."""
    # A window is far brighter than white, so it stays bright when all else is dark. Even a good
    # exposure gives way to it a little.
    lit = draws.chance(settings.window_share)
    clear = power(exposed_to(images[0], WELL_EXPOSED), torch.where(lit, 1.35, 1.05))
    corner, size = draws.uniform((-0.1, 0.9), 2), draws.uniform((0.05, 0.35), 2)
    pane = box(clear, *corner.split(1, 1), *size.split(1, 1))
    clear = torch.lerp(clear, clear * 0.1 + 0.9, pane * (lit & draws.chance(0.5)))
    windows = ((luma(clear) - 0.88) * 10).clamp(0, 1) * lit
    windows = windows * draws.smooth_field(3, *clear.shape[2:]).add(0.5).clamp(0, 1)
    light = exposure * draws.tint(settings.cast) + windows * draws.log_uniform((0.05, 1))
    linear = (power(clear, RESPONSE) * light).clamp_(max=1)
    # Cameras differ in the toe of their response, which decides how deep shadows look.
    toeless = draws.uniform((-0.5, 0.7)).relu()
    return clear, torch.lerp(_srgb(linear), power(linear, 1 / RESPONSE), toeless).clamp_(0, 1)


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
    images: Sequence[Tensor], depth: Tensor, settings: Night, draws: Draws, shown: bool
) -> tuple[Tensor, Tensor]:
    """The first image, taken by day, as it would be at night, and its airlight.

    Lamps that are not `shown` stand out of sight, and only cast their pools of light.
    """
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

    pools = lamps(draws.log_uniform((0.06, 0.25))) * (3 / lit).sqrt()
    halo = lamps(4 * size) if shown else 0
    ambient = draws.log_uniform(settings.ambient) * (cast / cast.amax(1, keepdim=True)).sqrt()
    light = (ambient + draws.uniform((0.2, 1.3)) * pools + halo) * (1 - 0.85 * sky_mask(depth))
    scene = power(photo, RESPONSE * draws.uniform((1, 1.4))) * light
    glow = 0.3 * pools
    if shown:
        scene, glow = scene + 8 * lamps(size) + 0.1 * halo, glow + 0.5 * lamps(11 * size) + halo
    return power(scene.clamp(max=1), 1 / RESPONSE), _airlight(glow, cast, settings, draws)
