"""Haze as cameras meet it: patchy, dense or distant, lit unevenly, and mixed in linear light."""

from typing import NamedTuple

import torch
from torch import Tensor

from clearway_models.simulation.arithmetic import blur, exp, power
from clearway_models.simulation.choosing import choose
from clearway_models.simulation.depth import FAR, NEAR, sky_mask
from clearway_models.simulation.draws import Draws
from clearway_models.simulation.physics import add_haze
from clearway_models.simulation.sensor import RESPONSE
from clearway_models.simulation.settings import Weather


class Atmosphere(NamedTuple):
    transmitted: Tensor
    lighting: Tensor  # Multiplies the airlight.
    response: Tensor  # Haze is mixed in image ** response: 1 as in the papers, 2.2 as in nature.
    blur: Tensor
    floor: Tensor  # Below this transmission the scene counts as lost.

    def cover(self, image: Tensor, airlight: Tensor) -> Tensor:
        image = torch.lerp(image, blur(image), self.blur * (1 - self.transmitted))
        light = (airlight * self.lighting).clamp(0, 1)
        linear = add_haze(
            power(image, self.response), self.transmitted, power(light, self.response)
        )
        return power(linear, 1 / self.response)


def _depth_profile(depth: Tensor, settings: Weather, draws: Draws) -> tuple[Tensor, Tensor]:
    """How haze thickens with distance, with a mean of 1, and whether it barely does (indoors)."""
    distance = ((depth - NEAR) / (FAR - NEAR)).clamp(0, 1)
    layout = draws.uniform()
    distant, even = layout < settings.distant_share, layout > 1 - settings.even_share
    clear_until = draws.uniform((0.2, 0.9)) * distance.mean((2, 3), keepdim=True)
    nearest = torch.where(even, draws.log_uniform((1, 8)), draws.log_uniform((0.05, 0.6)))
    profile = choose(distant, (distance - clear_until).relu(), distance + nearest)
    return profile / (profile.mean((2, 3), keepdim=True) + 1e-3), even


def draw_atmosphere(
    depth: Tensor, applied: Tensor, daylight: Tensor, settings: Weather, draws: Draws
) -> Atmosphere:
    size = depth.shape[2:]
    profile, even = _depth_profile(depth, settings, draws)
    pattern = draws.uniform()
    patchy = draws.record("patchy", (pattern < settings.patchy_share) & daylight, applied)
    deep = draws.record("deep", (pattern > 1 - settings.deep_share) & daylight, applied)
    patches = 0.75 * draws.smooth_field(4, *size) + 0.6 * draws.smooth_field(8, *size)
    patches = patches + 0.28 * draws.smooth_field(15, *size)
    unrest = torch.where(patchy, draws.uniform((0.45, 1.2)), draws.uniform((0, 0.2)))

    response = draws.uniform((0.7, 2.6)).clamp(1, RESPONSE)
    thickness = draws.log_uniform(settings.thickness)
    thickness = torch.where(patchy, (thickness * settings.thickness[1]).sqrt(), thickness)
    draws.record("thickness", thickness, applied)
    # In linear light a little haze lifts shadows a lot, so less of it looks as thick.
    optical = thickness / response**0.7 * profile * exp(unrest * patches)
    lost_sky = draws.chance(settings.lost_sky_share) & ~even & ~patchy & daylight
    optical = optical + lost_sky * draws.uniform((0.5, 5)) * sky_mask(depth)
    # Deep fog swallows all but the foreground, as on a road.
    beyond = (depth * exp(0.15 * patches) - draws.uniform((1.3, 3))).relu()
    optical = optical + deep * draws.uniform((0.8, 3.5)) * beyond

    shading = settings.unevenness * draws.uniform((0, 1.4)) * draws.smooth_field(3, *size)
    lighting = exp(shading + 0.06 * unrest * patches)
    lighting = lighting * draws.tint(settings.tint * draws.uniform((0, 1.5)))
    # What patches hide can be guessed from around them, and a dark veil is never the truth.
    floor = settings.floor * torch.where(patchy | ~daylight, 0.05, 1.0)
    return Atmosphere(exp(-optical), lighting, response, settings.blur * draws.uniform(), floor)
