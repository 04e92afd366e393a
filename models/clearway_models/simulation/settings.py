"""What to simulate. The defaults are the low-light paper's; a stage with share 0 is skipped."""

from typing import Annotated

from pydantic import Field

from clearway_models.settings import (
    Amount,
    AmountRange,
    PositiveRange,
    Settings,
    Share,
    ShareRange,
)

IMAGES = ("clear", "low", "hazy", "low_hazy")  # Of one sample.


class View(Settings):
    """How a square crop is taken from a whole photo."""

    scale: ShareRange | None = None  # None: pixel for pixel.
    stretch_share: Share = 0.0
    rotation: Annotated[float, Field(ge=0, le=45)] = 0.0
    turn_share: Share = 0.0
    flip_share: Share = 0.5


class Scene(Settings):
    """Changes to the photo itself, which the truth keeps."""

    share: Share = 0.0
    gamma: PositiveRange = (0.95, 1.65)
    saturation: AmountRange = (0.5, 1.15)
    tint: Amount = 0.08
    shade_share: Share = 0.2
    overcast_share: Share = 0.4
    depth_jitter: Amount = 0.35
    flatten_share: Share = 0.55


class Night(Settings):
    """Lamp-lit scenes. The truth is as dark as the input, so lamps are never blown out."""

    share: Share = 0.0
    ambient: PositiveRange = (0.02, 0.4)
    airlight: ShareRange = (0.12, 0.5)
    glow: AmountRange = (0.0, 1.0)


class Darkening(Settings):
    share: Share = 1.0
    alpha: ShareRange = (0.9, 1.0)
    beta: ShareRange = (0.5, 0.7)
    gamma: PositiveRange = (1.5, 2.5)


class Haze(Settings):
    scattering: AmountRange = (0.1, 0.2)
    airlight: ShareRange | None = None  # None: from the picture's brightest pixels.
    aerial_share: Share = 0.0  # Daylight samples whose truth keeps the haze of the far distance.


class Weather(Settings):
    """Haze as cameras meet it, in place of the even haze of the papers."""

    share: Share = 0.0
    dark_share: Share = 0.0  # The same, among darkened samples.
    thickness: PositiveRange = (0.15, 2.2)
    airlight: ShareRange = (0.52, 0.98)
    tint: Amount = 0.11
    unevenness: Amount = 0.14
    patchy_share: Share = 0.25
    distant_share: Share = 0.22
    even_share: Share = 0.3
    deep_share: Share = 0.15
    lost_sky_share: Share = 0.35
    blur: Share = 0.4
    floor: Share = 0.1


class Noise(Settings):
    share: Share = 1.0
    daylight: Share = 1.0  # Multiplies the share for samples that are neither dark nor at night.
    shot: AmountRange = (0.003, 0.025)
    read: AmountRange = (0.0002, 0.002)


class Jpeg(Settings):
    share: Share = 0.0
    quality: ShareRange = (0.45, 0.98)


class Synthesis(Settings):
    scene: Scene = Scene()
    night: Night = Night()
    darkening: Darkening = Darkening()
    haze: Haze = Haze()
    weather: Weather = Weather()
    noise: Noise = Noise()
    jpeg: Jpeg = Jpeg()
    clear_share: Share = 0.0

    def for_validation(self) -> "Synthesis":
        """Without clear samples: on them, doing nothing scores 100 dB and would swamp a mean."""
        return self.model_copy(update={"clear_share": 0.0})
