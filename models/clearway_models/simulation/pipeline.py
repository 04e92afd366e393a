"""The one simulation: set the scene, light it, fill the air, then pass through a camera."""

from collections.abc import Collection
from typing import NamedTuple

import torch
from torch import Tensor

from clearway_models.simulation import fog
from clearway_models.simulation.camera import Camera, Images
from clearway_models.simulation.choosing import anyone, apply, apply_together, choose
from clearway_models.simulation.draws import Draws
from clearway_models.simulation.haze import DrawnHaze
from clearway_models.simulation.kinds import Kinds, draw_kinds
from clearway_models.simulation.light import (
    brightness,
    darken,
    exposed_to,
    light_lamps,
    own_glow,
    underexpose,
)
from clearway_models.simulation.scene import add_near, add_standing, vary_scene
from clearway_models.simulation.settings import IMAGES, Synthesis


class Simulated(NamedTuple):
    images: Images
    parameters: dict[str, Tensor]


class Scene(NamedTuple):
    clear: Tensor
    depth: Tensor
    near: Tensor | None  # The mask of what is too close to the lens for any haze.
    lamp_light: Tensor | None  # The airlight of the samples at night.


def simulate(
    photo: Tensor,
    depth: Tensor,
    seeds: Tensor,
    settings: Synthesis,
    wanted: Collection[str] = IMAGES,
    paste: bool = True,
) -> Simulated:
    """The `wanted` images of each photo. Each depends on its own seed alone.

    They are not yet rounded to 8 bits, and may share memory with each other and with `photo`.
    Without `paste`, nothing is put into the picture: no object, lamp, dirt or overlay.
    """
    settings = settings if paste else settings.without_pasting()
    draws = Draws(seeds)
    kinds = draw_kinds(photo, depth, settings, draws)
    scene = _set_scene(photo, depth, kinds, settings, draws, paste)
    clear, low = _darken(scene.clear, kinds, settings, draws)
    images = _fill_air(scene._replace(clear=clear), low, kinds, settings, draws, wanted)
    camera = Camera(images, kinds, settings, draws)
    return Simulated(camera.photograph(photo, depth), draws.parameters)


def _set_scene(
    clear: Tensor, depth: Tensor, kinds: Kinds, settings: Synthesis, draws: Draws, paste: bool
) -> Scene:
    near = lamp_light = None
    if settings.scene.share:
        varied, own = draws.stage("varied", settings.scene.share)
        keeps_tones = kinds.darkened | kinds.underexposed | (kinds.night & ~kinds.relit)
        how = keeps_tones, kinds.ground_fog, settings.scene, own
        clear, depth = apply_together(varied, vary_scene, [clear, depth], *how)
    if settings.objects.share:
        # The low-light paper's kind stays as that paper has it.
        chosen, own = draws.stage("objects", settings.objects.share * ~kinds.darkened)
        clear, depth = apply_together(chosen, add_standing, [clear, depth], own)
    if settings.objects.near_share:
        chosen, own = draws.stage("near_object", settings.objects.near_share)
        clear, near = apply_together(chosen, add_near, [clear, 0 * depth], own)
    if settings.night.occurs and anyone(kinds.night):
        as_taken, own = kinds.night & ~kinds.relit, draws.stream("glow")
        lamp_light = apply(as_taken, own_glow, clear, settings.night, own)
        how_lit = depth, settings.night, draws.stream("lamps"), paste
        lit = apply_together(kinds.relit, light_lamps, [clear, lamp_light], *how_lit)
        clear, lamp_light = lit
    return Scene(clear, depth, near, lamp_light)


def _darken(
    clear: Tensor, kinds: Kinds, settings: Synthesis, draws: Draws
) -> tuple[Tensor, Tensor]:
    """The scene well lit, and in the light that the camera had."""
    low = clear
    if settings.darkening.share:
        own, ranges = draws.stream("darkening"), settings.darkening
        alpha = own.record("alpha", own.uniform(ranges.alpha), kinds.darkened)
        beta = own.record("beta", own.uniform(ranges.beta), kinds.darkened)
        gamma = own.record("gamma", own.uniform(ranges.gamma), kinds.darkened)
        low = apply(kinds.darkened, darken, clear, alpha, beta, gamma)
    if settings.underexposure.share:
        own, under = draws.stream("underexposure"), settings.underexposure
        light = own.record("light", own.log_uniform(under.exposure), kinds.underexposed)
        how = light, under, own
        clear, low = apply_together(kinds.underexposed, underexpose, [clear, low], *how)
    if low is clear:
        draws.record("exposure", clear.new_ones(len(clear)))
    else:
        draws.record("exposure", (low.mean((1, 2, 3)) + 1e-6) / (clear.mean((1, 2, 3)) + 1e-6))
    return clear, low


def _fill_air(
    scene: Scene,
    low: Tensor,
    kinds: Kinds,
    settings: Synthesis,
    draws: Draws,
    wanted: Collection[str],
) -> Images:
    clear, depth = scene.clear, scene.depth
    haze = DrawnHaze(depth, kinds, scene.lamp_light, settings, draws.stream("haze"))
    airlight = haze.airlight(low, kinds.darkened)
    for channel, name in enumerate(("red", "green", "blue")):
        draws.record(f"airlight_{name}", airlight[:, channel].mean((1, 2)), kinds.hazed.flatten())
    low_hazy, through = haze.cover(low, airlight), haze.transmitted
    with_truth = "clear" in wanted
    truth = haze.recoverable(clear, low_hazy) if with_truth else clear
    if with_truth and settings.night.brightness:
        level = brightness(low_hazy).clamp(max=settings.night.brightness)
        truth = apply(kinds.night & kinds.hazed, exposed_to, truth, level)

    so_far = [low, low_hazy, truth, through]
    low, low_hazy, truth, through = fog.add_fog(so_far, depth, kinds, settings, draws, with_truth)
    draws.record("mean_transmission", through.mean((1, 2, 3)))

    images = {"clear": truth, "low": low, "low_hazy": low_hazy}
    if "hazy" in wanted:
        hazy = haze.cover(clear, haze.airlight(clear, torch.zeros_like(kinds.darkened)))
        images["hazy"] = choose(kinds.ground_fog | kinds.dense_fog, low_hazy, hazy)
    images = {name: images[name] for name in wanted}
    if scene.near is not None:
        dark = kinds.darkened | kinds.underexposed
        for name, image in images.items():
            unveiled = choose(dark, low, clear) if name.startswith("low") else clear
            images[name] = torch.lerp(image, unveiled, scene.near)
    return images
