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


class Objects(Settings):
    """Things put into the scene, which the truth keeps."""

    share: Share = 0.0  # Standing on the ground, so that depth has edges.
    near_share: Share = 0.0  # A bonnet, a mast or a passer-by, with no haze before it.


class Night(Settings):
    """Lamp-lit scenes. The truth stays a night photo, so lamps are never blown out."""

    share: Share = 0.0
    photos_under: Share = 0.0  # A photo darker than this is taken as a night photo already.
    brightness: Share = 0.0  # Up to this mean, the truth is as bright as the input.
    ambient: PositiveRange = (0.02, 0.4)
    airlight: ShareRange = (0.12, 0.5)
    glow: AmountRange = (0.0, 1.0)

    @property
    def occurs(self) -> bool:
        return bool(self.share or self.photos_under)


class Darkening(Settings):
    share: Share = 1.0
    alpha: ShareRange = (0.9, 1.0)
    beta: ShareRange = (0.5, 0.7)
    gamma: PositiveRange = (1.5, 2.5)


class Underexposure(Settings):
    """Darkness without haze."""

    share: Share = 0.0
    exposure: PositiveRange = (1 / 150, 0.2)
    cast: Amount = 0.06
    window_share: Share = 0.35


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


class GroundFog(Settings):
    """Fog over ground that runs to the horizon, where nothing is left to see."""

    share: Share = 0.0
    density: PositiveRange = (0.12, 1.1)  # The optical depth to the nearest ground.
    airlight: ShareRange = (0.35, 0.97)
    daylight: Share = 0.78  # Dimmer fog is lifted to this airlight in the truth.
    gain: Annotated[float, Field(ge=1)] = 4.0  # The most by which the truth raises contrast.
    brightness: Share = 0.82  # The truth keeps this much of the input's.


class DenseFog(Settings):
    """A thick veil close by, through which all of the scene still shows faintly."""

    share: Share = 0.0
    thickness: PositiveRange = (1.5, 3.4)
    airlight: ShareRange = (0.52, 0.85)


class Lens(Settings):
    vignette_share: Share = 0.0
    speck_share: Share = 0.0
    drop_share: Share = 0.0
    flare_share: Share = 0.0  # Of clear samples; a third of that in ground fog.


class Infrared(Settings):
    """Grey pictures, mostly grainy. At night the camera also turns up its gain."""

    share: Share = 0.0
    night_share: Share = 0.0
    grain: PositiveRange = (0.006, 0.06)


class Sharpening(Settings):
    share: Share = 0.0
    amount: AmountRange = (0.2, 1.2)


class Overlays(Settings):
    """What a camera or a recorder draws over the picture."""

    caption_share: Share = 0.0
    logo_share: Share = 0.0
    mask_share: Share = 0.0
    bar_share: Share = 0.0


class Noise(Settings):
    share: Share = 1.0
    daylight: Share = 1.0  # Multiplies the share for samples that are neither dark nor at night.
    shot: AmountRange = (0.003, 0.025)
    read: AmountRange = (0.0002, 0.002)


class Jpeg(Settings):
    share: Share = 0.0
    quality: ShareRange = (0.45, 0.98)


class H264(Settings):
    share: Share = 0.0
    qp: AmountRange = (18, 34)


class Synthesis(Settings):
    scene: Scene = Scene()
    objects: Objects = Objects()
    night: Night = Night()
    underexposure: Underexposure = Underexposure()
    darkening: Darkening = Darkening()
    haze: Haze = Haze()
    weather: Weather = Weather()
    ground_fog: GroundFog = GroundFog()
    dense_fog: DenseFog = DenseFog()
    lens: Lens = Lens()
    noise: Noise = Noise()
    infrared: Infrared = Infrared()
    sharpening: Sharpening = Sharpening()
    overlays: Overlays = Overlays()
    jpeg: Jpeg = Jpeg()
    h264: H264 = H264()
    clear_share: Share = 0.0

    def without_pasting(self) -> "Synthesis":
        """Without what covers part of the photo, which would make a detector's labels wrong."""
        changes = {
            "scene": self.scene.model_copy(update={"overcast_share": 0.0}),
            "objects": Objects(),
            "underexposure": self.underexposure.model_copy(update={"window_share": 0.0}),
            "lens": self.lens.model_copy(update={"speck_share": 0.0, "drop_share": 0.0}),
            "overlays": Overlays(),
        }
        return self.model_copy(update=changes)

    def for_validation(self) -> "Synthesis":
        """Without clear samples: on them, doing nothing scores 100 dB and would swamp a mean."""
        return self.model_copy(update={"clear_share": 0.0})
