"""The papers' even haze, and weather: patchy, dense or distant, and mixed in linear light."""

from typing import NamedTuple

import torch
from torch import Tensor

from clearway_models.simulation.arithmetic import blur, exp, exp_in_place, kth_largest, power
from clearway_models.simulation.choosing import anyone, apply, choose
from clearway_models.simulation.depth import FAR, NEAR, sky_mask
from clearway_models.simulation.draws import Draws
from clearway_models.simulation.kinds import Kinds
from clearway_models.simulation.sensor import RESPONSE
from clearway_models.simulation.settings import Synthesis, Weather

BRIGHTEST_SHARE = 0.001


def transmission(depth: Tensor, scattering: Tensor) -> Tensor:
    """t = exp(-scattering * depth)"""
    return exp(-scattering * depth)


def add_haze(image: Tensor, transmitted: Tensor, airlight: Tensor) -> Tensor:
    """I * t + A * (1 - t)"""
    return torch.lerp(airlight, image, transmitted)


def brightest_colour(image: Tensor) -> Tensor:
    """The mean colour of the brightest 0.1% of pixels, as (N, 3, 1, 1)."""
    red, green, blue = image.split(1, 1)
    brightness = (red + green).add_(blue)
    count = max(1, round(BRIGHTEST_SHARE * image.shape[2] * image.shape[3]))
    # A threshold takes ties together, so the order that a device finds them in does not matter.
    chosen = brightness.ge_(kth_largest(brightness, count))
    return (image * chosen).sum((2, 3), keepdim=True) / chosen.sum((2, 3), keepdim=True)


class Atmosphere(NamedTuple):
    transmitted: Tensor
    shading: Tensor  # The airlight is multiplied by exp(shading), and by the tint.
    tint: Tensor
    response: Tensor  # Haze is mixed in image ** response: 1 as in the papers, 2.2 as in nature.
    blur: Tensor
    floor: Tensor  # Below this transmission the scene counts as lost.

    def cover(self, image: Tensor, airlight: Tensor) -> Tensor:
        # Fresh memory costs more than the arithmetic, so this works in place.
        sharpness = (self.blur * self.transmitted).add_(1 - self.blur)
        scene = blur(image).lerp_(image, sharpness)
        scene = power(scene, self.response, in_place=True)
        shading = exp_in_place((self.shading * self.response).contiguous())
        light = power(airlight * self.tint, self.response) * shading
        linear = light.clamp_(max=1).lerp_(scene, self.transmitted)
        return power(linear, 1 / self.response, in_place=True)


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
    shading = shading + 0.06 * unrest * patches
    tint = draws.tint(settings.tint * draws.uniform((0, 1.5)))
    # What patches hide can be guessed from around them, and a dark veil is never the truth.
    floor = settings.floor * torch.where(patchy | ~daylight, 0.05, 1.0)
    softness = settings.blur * draws.uniform()
    return Atmosphere(exp(-optical), shading, tint, response, softness, floor)


class DrawnHaze:
    """All of a sample's images share its transmission; each has an airlight of its own."""

    def __init__(
        self,
        depth: Tensor,
        kinds: Kinds,
        lamp_light: Tensor | None,
        settings: Synthesis,
        draws: Draws,
    ) -> None:
        self.kinds, self.lamp_light, self.settings = kinds, lamp_light, settings
        weather, hazed = settings.weather, kinds.hazed
        share = torch.where(kinds.darkened, weather.dark_share, weather.share)
        self.weathered = draws.record("weather", (draws.chance(share) | kinds.night) & hazed)
        scattering = draws.uniform(settings.haze.scattering) * hazed
        draws.record("scattering", scattering, ~self.weathered)
        self.transmitted = (
            transmission(depth, scattering)
            if anyone(hazed)
            else depth.new_ones(()).expand_as(depth)
        )
        daylight = ~(kinds.night | kinds.darkened)
        self.aerial: Tensor | None = None
        if settings.haze.aerial_share:
            kept = draws.chance(settings.haze.aerial_share) & daylight & ~self.weathered
            beyond = (depth - draws.uniform((2.5, 5))).relu()
            self.aerial = transmission(beyond, scattering * kept)
        self.level = draws.uniform(settings.haze.airlight or (0, 0))
        self.atmosphere: Atmosphere | None = None
        if (weather.share or weather.dark_share or settings.night.occurs) and anyone(
            self.weathered
        ):
            draws = draws.stream("weather")
            self.level = choose(self.weathered, draws.uniform(weather.airlight), self.level)
            self.atmosphere = draw_atmosphere(depth, self.weathered, daylight, weather, draws)
            self.transmitted = choose(self.weathered, self.atmosphere.transmitted, self.transmitted)

    def airlight(self, image: Tensor, darkened: Tensor) -> Tensor:
        light = self.level.expand(-1, 3, 1, 1)
        unset = self.settings.haze.airlight is None
        if unset or (self.settings.darkening.share and anyone(darkened)):
            brightest = brightest_colour(image)
            light = torch.where(~self.weathered & (darkened | unset), brightest, light)
            light = torch.where(self.weathered & darkened, light * brightest.mean(1, True), light)
        if self.lamp_light is not None:
            light = choose(self.kinds.night, self.lamp_light, light)
        return light

    def cover(self, image: Tensor, airlight: Tensor) -> Tensor:
        if not anyone(self.kinds.hazed):
            return image
        even = add_haze(image, self.transmitted, airlight)
        if self.atmosphere is None:
            return even

        def weathered(_: Tensor, image: Tensor, airlight: Tensor, *air: Tensor) -> Tensor:
            return Atmosphere(*air).cover(image, airlight)

        return apply(self.weathered, weathered, even, image, airlight, *self.atmosphere)

    def recoverable(self, clear: Tensor, hazy: Tensor) -> Tensor:
        """The truth, fading to the haze where almost no light gets through.

        Asked for what it cannot see, a network paints blotches into fog.
        """
        if self.aerial is not None:
            clear = add_haze(clear, self.aerial, self.level)
        if self.atmosphere is None or not self.settings.weather.floor:
            return clear
        lost = (1 - self.transmitted / self.atmosphere.floor).relu() * self.weathered
        return torch.lerp(clear, hazy, lost)
