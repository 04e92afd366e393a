"""How foggy and how dark a picture is. No network is needed."""

from typing import NamedTuple

import cv2
import numpy as np

from clearway.media.photos.photo import white
from clearway.restoration.pixels import check_array

WIDTH, HEIGHT = 256, 144  # Every picture is judged at this size.
MARGIN = 8  # Rows at the top and the bottom, where captions go.
EDGE_ROWS, TILE = 4, 16
HALF_FOGGY = 0.5  # The log contrast that scores 0.5. Clear outdoor photos have about 1.
HALF_DARK = 0.2  # The grey level that scores 0.5. Well-exposed photos have about 0.45.
CLIPPED_LIGHT = 0.35  # A sky that is burnt out is brighter than it shows, by about this log.
SKY_RANGE = 0.3  # How much darker, as a log, the sky may be than the brightest of it above.
BLACK, WHITE = 2, 253  # Bars and masks are flat, and beyond these.


class Conditions(NamedTuple):
    """Each from 0 to 1. From 0.5 up, a person would call the scene foggy, or dark."""

    fog: float
    darkness: float

    def as_json(self) -> dict[str, float]:
        return {"fog": round(self.fog, 4), "darkness": round(self.darkness, 4)}


def measure_conditions(picture: np.ndarray) -> Conditions:
    """Takes what `Restorer.restore` takes."""
    check_array(picture)
    scene = _scene(picture)
    # The median takes out noise, rain and thin lettering.
    small = cv2.medianBlur(cv2.resize(scene, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA), 3)
    small = np.atleast_3d(small)[MARGIN:-MARGIN].astype(np.float32) / 255
    planes = np.ascontiguousarray(small.transpose(2, 0, 1))
    grey, lowest, highest = planes.mean(0), planes.min(0), planes.max(0)
    # The floor keeps noise in shadows from counting.
    tones = np.log(planes + (0.05 * float(np.quantile(grey, 0.95)) + 0.004))
    overexposure = CLIPPED_LIGHT * np.clip((planes - 0.94) / 0.05, 0, 1)
    contrast = (
        2 * _skyline_contrast(tones + overexposure, tones) + _best_contrast(tones.min(0))
    ) / 3
    # Roots, so that a lamp does not outweigh a dark scene.
    level = float(np.sqrt(grey).mean()) ** 2
    # At night a camera drops colour and raises its gain, so its picture is grey and grainy.
    colourless = _falling(float((highest - lowest).mean()) * 255)
    level /= 1 + colourless * (0.7 + _grain(scene) / 10)
    return Conditions(_falling(contrast / HALF_FOGGY), _falling(level / HALF_DARK))


def _skyline_contrast(light: np.ndarray, dark: np.ndarray) -> float:
    """The sharpest fall from light to dark in a typical column, which is mostly the skyline.

    Visibility is defined by the contrast of dark things against the horizon sky. A dull day
    keeps it, however much of the picture is blank sky or water. Any channel will do, since fog
    flattens them all, and a blue sky is dark in red.
    """
    falls = (light[:, :-EDGE_ROWS] - dark[:, EDGE_ROWS:]).max(0)
    # A dashboard or a near car is crisp in any weather, but has ground behind it. Such an edge
    # counts only as far as something stands against the sky too, if only a sea's horizon.
    brightness = dark.max(0)[:-EDGE_ROWS]
    below_sky = np.maximum.accumulate(brightness) - brightness
    against_sky = falls * np.exp(-np.square(below_sky / SKY_RANGE))

    def typical(each: np.ndarray) -> float:
        return max(0.0, float(np.sort(each.max(0))[WIDTH // 8 : -WIDTH // 4].mean()))

    return min(typical(falls), 3 * typical(against_sky))


def _best_contrast(tones: np.ndarray) -> float:
    """That of the crispest fifth of the picture, without the few tiles that a logo can fill."""
    tiles = tones.reshape(-1, TILE, WIDTH // TILE, TILE)
    ranges = np.sort(np.ptp(tiles, axis=(1, 3)), None)[::-1]
    return 0.6 * float(ranges[4:24].mean())  # On the skyline's scale.


def _grain(scene: np.ndarray) -> float:
    """In grey levels, where the picture is smoothest."""
    roughness = np.abs(cv2.Laplacian(np.ascontiguousarray(scene[..., 0]), cv2.CV_32F))
    return float(np.quantile(cv2.resize(roughness, (32, 18), interpolation=cv2.INTER_AREA), 0.2))


def _falling(ratio: float) -> float:
    return 1 / (1 + ratio**3)


def _scene(picture: np.ndarray) -> np.ndarray:
    """Enough of the pixels, at 8 bits and without alpha or bars."""
    layers = np.atleast_3d(picture)
    step = max(1, min(layers.shape[0] // HEIGHT, layers.shape[1] // WIDTH) // 2)
    colour = layers[::step, ::step, : 3 if layers.shape[2] >= 3 else 1]
    if colour.dtype != np.uint8:
        colour = (colour.astype(np.float32) * (255 / white(colour.dtype))).clip(0, 255)
    return _without_bars(colour.astype(np.uint8, copy=False))


def _without_bars(colour: np.ndarray) -> np.ndarray:
    """A black or white bar's edge would pass for a crisp skyline."""

    def scene(lines: np.ndarray) -> slice:
        middle = np.median(lines[:, :: max(1, lines.shape[1] // 32), 0], axis=1)
        shown = np.flatnonzero((middle > BLACK) & (middle < WHITE))
        return slice(shown[0], shown[-1] + 1) if len(shown) > len(lines) / 2 else slice(None)

    return np.ascontiguousarray(colour[scene(colour), scene(colour.swapaxes(0, 1))])
