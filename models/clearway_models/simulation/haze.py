"""One draw of haze for each sample: the papers' even haze, or weather."""

import torch
from torch import Tensor

from clearway_models.simulation import physics
from clearway_models.simulation.choosing import anyone, apply, choose
from clearway_models.simulation.draws import Draws
from clearway_models.simulation.kinds import Kinds
from clearway_models.simulation.settings import Synthesis
from clearway_models.simulation.weather import Atmosphere, draw_atmosphere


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
        self.transmitted = physics.transmission(depth, scattering)
        daylight = ~(kinds.night | kinds.darkened)
        self.aerial: Tensor | None = None
        if settings.haze.aerial_share:
            kept = draws.chance(settings.haze.aerial_share) & daylight & ~self.weathered
            beyond = (depth - draws.uniform((2.5, 5))).relu()
            self.aerial = physics.transmission(beyond, scattering * kept)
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
            brightest = physics.brightest_colour(image)
            light = torch.where(~self.weathered & (darkened | unset), brightest, light)
            light = torch.where(self.weathered & darkened, light * brightest.mean(1, True), light)
        if self.lamp_light is not None:
            light = choose(self.kinds.night, self.lamp_light, light)
        return light

    def cover(self, image: Tensor, airlight: Tensor) -> Tensor:
        even = physics.add_haze(image, self.transmitted, airlight)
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
            clear = physics.add_haze(clear, self.aerial, self.level)
        if self.atmosphere is None or not self.settings.weather.floor:
            return clear
        lost = (1 - self.transmitted / self.atmosphere.floor).relu() * self.weathered
        return torch.lerp(clear, hazy, lost)
