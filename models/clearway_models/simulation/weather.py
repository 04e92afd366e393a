"""Haze as cameras meet it: patchy, dense or distant, lit unevenly, and mixed in linear light."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from clearway_models.simulation.camera import RESPONSE
from clearway_models.simulation.depth import FAR, NEAR, sky_mask
from clearway_models.simulation.draws import Draws
from clearway_models.simulation.physics import add_haze
from clearway_models.simulation.settings import Weather


class Atmosphere(NamedTuple):
    transmitted: Tensor
    lighting: Tensor  # Multiplies the airlight.
    response: Tensor  # Haze is mixed in image ** response: 1 as in the papers, 2.2 as in nature.
    blur: Tensor

    def cover(self, image: Tensor, airlight: Tensor) -> Tensor:
        soft = F.avg_pool2d(F.pad(image, [1, 1, 1, 1], mode="replicate"), 3, 1)
        image = image + (soft - image) * (self.blur * (1 - self.transmitted))
        light = (airlight * self.lighting).clamp(0, 1)
        mixed = add_haze(
            image.clamp(min=0) ** self.response, self.transmitted, light**self.response
        )
        return mixed.clamp(min=0) ** (1 / self.response)


def draw_atmosphere(depth: Tensor, applied: Tensor, settings: Weather, draws: Draws) -> Atmosphere:
    height, width = depth.shape[2:]
    distance = ((depth - NEAR) / (FAR - NEAR)).clamp(0, 1)
    layout = draws.uniform()
    distant, even = layout < settings.distant_share, layout > 1 - settings.even_share
    clear_until = draws.uniform((0.2, 0.9)) * distance.mean((2, 3), keepdim=True)
    nearest = torch.where(even, draws.log_uniform((1, 8)), draws.log_uniform((0.05, 0.6)))
    profile = torch.where(distant, (distance - clear_until).relu(), distance + nearest)
    profile = profile / (profile.mean((2, 3), keepdim=True) + 1e-3)

    patchy = draws.record("patchy", draws.chance(settings.patchy_share), applied)
    patches = 0.8 * draws.smooth_field(4, height, width) + 0.55 * draws.smooth_field(
        8, height, width
    )
    patches = patches + 0.2 * draws.smooth_field(14, height, width)
    unrest = torch.where(patchy, draws.uniform((0.4, 1.1)), draws.uniform((0, 0.2)))
    response = draws.uniform((0.7, 2.6)).clamp(1, RESPONSE)
    thickness = draws.record("thickness", draws.log_uniform(settings.thickness), applied)
    # In linear light a little haze lifts shadows a lot, so less of it looks as thick.
    optical = thickness / response**0.7 * profile * (unrest * patches).exp()
    lost_sky = draws.chance(settings.lost_sky_share) & ~even
    optical = optical + lost_sky * draws.uniform((0.5, 5)) * sky_mask(depth)

    unevenness = settings.unevenness * draws.uniform((0, 1.4))
    lighting = (unevenness * draws.smooth_field(3, height, width)).exp()
    lighting = lighting * draws.tint(settings.tint * draws.uniform((0, 1.5)))
    return Atmosphere((-optical).exp(), lighting, response, settings.blur * draws.uniform())
