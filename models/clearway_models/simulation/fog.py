"""Fog that hides most of the scene. One light falls on both, so in dim fog the scene is dim.

A stage takes and gives the scene, the scene in fog, the truth and the transmission.
"""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from clearway_models.simulation.arithmetic import exp, exp_in_place
from clearway_models.simulation.choosing import apply_together
from clearway_models.simulation.depth import NEAR, sky_mask
from clearway_models.simulation.draws import Draws
from clearway_models.simulation.haze import Atmosphere
from clearway_models.simulation.kinds import Kinds
from clearway_models.simulation.light import brightness, exposed_to
from clearway_models.simulation.sensor import RESPONSE
from clearway_models.simulation.settings import DenseFog, GroundFog, Synthesis
from clearway_models.simulation.shapes import places

OPAQUE = 12.0  # An optical depth through which nothing shows.
WHITE = 0.88  # The airlight beside which a photo has its own brightness.


def _distance(depth: Tensor, draws: Draws) -> Tensor:
    """In multiples of the nearest ground's. What rises above the horizon stands short of it."""
    horizon = draws.uniform((4.0, 5.6))
    nearness = (horizon - depth).div_(horizon - NEAR).clamp_(0.01, 1)
    skyline = draws.log_uniform((2.5, 30)) * exp(0.7 * draws.smooth_field(4, 1, depth.shape[3]))
    return nearness.mul_(1 - 1 / skyline).add_(1 / skyline).clamp_(max=1).reciprocal_()


def _ground_fog(
    images: Sequence[Tensor],
    depth: Tensor,
    density: Tensor,
    settings: GroundFog,
    draws: Draws,
    *,
    with_truth: bool,
) -> tuple[Tensor, ...]:
    size, level = depth.shape[2:], draws.uniform(settings.airlight).clamp(min=0.01)
    scene = images[0] * (level / WHITE * draws.uniform((0.8, 1.2))).clamp(max=1)
    drift = exp_in_place(draws.smooth_field(5, *size, spread=draws.uniform((0, 0.25))))
    response = draws.uniform((0.8, 2.6)).clamp(1, RESPONSE)
    optical = _distance(depth, draws).sub_(draws.uniform((0, 0.8)))
    optical.mul_(drift).mul_(density / response**0.7).add_(sky_mask(depth), alpha=OPAQUE)
    through = exp_in_place(optical.clamp_(max=OPAQUE).neg_().contiguous())

    slope = draws.uniform((-0.15, 0.5)) * (0.4 - places(depth)[0])
    shading = draws.smooth_field(3, *size, spread=draws.uniform((0, 0.07))).add_(slope)
    # Now and then the fog has a strong colour: dawn, dust or a wrong white balance.
    tint = draws.tint(torch.where(draws.chance(0.15), 0.2, 0.05))
    air = Atmosphere(through, shading, tint, response, draws.uniform((0, 0.5)), through)
    foggy = air.cover(scene, level)
    if not with_truth:
        return scene, foggy, images[2], through

    # The truth is the same scene in thinner fog, so where nothing shows it is the fog itself.
    thinner = 1 - (1 - through) ** (settings.gain * response**0.7)
    light = level.clamp(min=settings.daylight)
    lit, fog = (scene * (light / level)).clamp_(max=1), (light * tint * exp(shading)).clamp_(0, 1)
    wanted = settings.brightness * brightness(foggy) * light / level
    shown = thinner.mean((2, 3), keepdim=True) + 1e-3
    lit = exposed_to(lit, (wanted - brightness(fog * (1 - thinner))) / shown, thinner)
    truth = air._replace(transmitted=thinner, blur=0 * air.blur).cover(lit, light)
    return scene, foggy, truth, through


def _dense_fog(
    images: Sequence[Tensor], depth: Tensor, thickness: Tensor, settings: DenseFog, draws: Draws
) -> tuple[Tensor, ...]:
    size, level = depth.shape[2:], draws.uniform(settings.airlight)
    scene = images[0] * (level / WHITE).clamp(max=1)
    billows = 0.8 * draws.smooth_field(4, *size) + 0.5 * draws.smooth_field(9, *size)
    billows = draws.uniform((0.08, 0.55)) * billows
    # Fine droplets scatter blue most, so the fog is bluish, and most so where it is thin.
    blueness = draws.uniform((0, 0.14)) * (torch.arange(3, device=depth.device) - 1).view(3, 1, 1)
    through = exp(-thickness * exp(billows + blueness))
    shading = draws.uniform((0.02, 0.12)) * draws.smooth_field(3, *size)
    shading = shading + draws.uniform((0, 0.25)) * billows
    tint, response = exp(blueness) * draws.tint(0.04), torch.ones_like(level)
    air = Atmosphere(through, shading, tint, response, draws.uniform((0, 0.5)), through)
    return scene, air.cover(scene, level), scene, through[:, 1:2]


def add_fog(
    images: Sequence[Tensor],
    depth: Tensor,
    kinds: Kinds,
    settings: Synthesis,
    draws: Draws,
    with_truth: bool,
) -> Sequence[Tensor]:
    """Either fog, for the samples of its kind."""
    ground, dense = settings.ground_fog, settings.dense_fog
    on_ground = partial(_ground_fog, with_truth=with_truth)
    for name, chosen, stage, own, ends in (
        ("density", kinds.ground_fog, on_ground, ground, ground.density),
        ("dense_thickness", kinds.dense_fog, _dense_fog, dense, dense.thickness),
    ):
        if own.share:
            stream = draws.stream(name)
            amount = stream.record(name, stream.log_uniform(ends), chosen)
            images = apply_together(chosen, stage, images, depth, amount, own, stream)
    return images
