"""The one simulation: vary the scene, darken, add haze, then pass through a camera."""

from collections.abc import Collection
from typing import NamedTuple

import torch
from torch import Tensor

from clearway_models.simulation import camera, jpeg, physics
from clearway_models.simulation.choosing import apply, choose, needed_by
from clearway_models.simulation.draws import Draws
from clearway_models.simulation.haze import DrawnHaze, Kinds
from clearway_models.simulation.scene import light_lamps, vary_scene
from clearway_models.simulation.settings import IMAGES, Synthesis


class Simulated(NamedTuple):
    images: dict[str, Tensor]
    parameters: dict[str, Tensor]


def simulate(
    photo: Tensor,
    depth: Tensor,
    seeds: Tensor,
    settings: Synthesis,
    wanted: Collection[str] = IMAGES,
) -> Simulated:
    """The `wanted` images of each photo. Each depends on its own seed alone.

    They are not yet rounded to 8 bits, and may share memory with each other and with `photo`.
    """
    draws = Draws(seeds)
    untouched = draws.record("untouched", draws.chance(settings.clear_share))
    night = draws.record("night", draws.chance(settings.night.share))
    darkened = draws.record(
        "darkened", draws.chance(settings.darkening.share) & ~night & ~untouched
    )

    clear, lamp_light = photo, None
    if settings.scene.share:
        clear, depth = vary_scene(photo, depth, darkened, settings.scene, draws)
    if settings.night.share:
        lit = needed_by(night, clear), needed_by(night, depth)
        at_night, lamp_light = light_lamps(*lit, settings.night, draws)
        clear = choose(night, at_night, clear)
    low = _darken(clear, darkened, settings, draws)
    draws.record("exposure", (low.mean((1, 2, 3)) + 1e-6) / (clear.mean((1, 2, 3)) + 1e-6))

    haze = DrawnHaze(depth, Kinds(untouched, night, darkened), lamp_light, settings, draws)
    airlight = haze.airlight(low, darkened)
    for channel, name in enumerate(("red", "green", "blue")):
        draws.record(f"airlight_{name}", airlight[:, channel].mean((1, 2)))
    images = {"low": low, "low_hazy": haze.cover(low, airlight)}
    images["clear"] = haze.recoverable(clear, images["low_hazy"])
    if "hazy" in wanted:
        images["hazy"] = haze.cover(clear, haze.airlight(clear, torch.zeros_like(darkened)))
    through_camera = {name: images[name] for name in ("low", "low_hazy") if name in wanted}
    images |= _photograph(through_camera, night | darkened, settings, draws)
    if settings.clear_share and "low_hazy" in wanted:
        # Its grain is part of a clear photo, so all of its images keep it.
        images = {
            name: choose(untouched, images["low_hazy"], image) for name, image in images.items()
        }
    return Simulated({name: images[name] for name in wanted}, draws.parameters)


def _darken(clear: Tensor, darkened: Tensor, settings: Synthesis, draws: Draws) -> Tensor:
    if not settings.darkening.share:
        return clear
    alpha = draws.record("alpha", draws.uniform(settings.darkening.alpha), darkened)
    beta = draws.record("beta", draws.uniform(settings.darkening.beta), darkened)
    gamma = draws.record("gamma", draws.uniform(settings.darkening.gamma), darkened)
    return apply(darkened, physics.darken, clear, alpha, beta, gamma)


def _photograph(
    images: dict[str, Tensor], dark: Tensor, settings: Synthesis, draws: Draws
) -> dict[str, Tensor]:
    """One camera for all, so that a sample's images differ by their haze alone."""
    if settings.noise.share and images:
        noisy = draws.chance(settings.noise.share * torch.where(dark, 1.0, settings.noise.daylight))
        shot = draws.record("shot", draws.uniform(settings.noise.shot), noisy)
        read = draws.record("read", draws.uniform(settings.noise.read), noisy)
        normal = draws.white_noise(*needed_by(noisy, next(iter(images.values()))).shape[2:])
        images = {
            name: apply(noisy, camera.add_noise, image, shot, read, normal)
            for name, image in images.items()
        }
    if settings.jpeg.share:
        coded = draws.chance(settings.jpeg.share)
        quality = draws.record("jpeg_quality", draws.uniform(settings.jpeg.quality), coded)
        images = {name: apply(coded, jpeg.compress, each, quality) for name, each in images.items()}
    return images
