"""Restores a decoded photo, which may be a map with holes in it."""

import numpy as np

from clearway.media.photos import Photo
from clearway.restoration.restorer import Restorer


def restored_pixels(restorer: Restorer, photo: Photo, strength: float) -> np.ndarray:
    """Where a map has no data it stays empty, and is not taken for darkness."""
    missing, colours = photo.missing, photo.colours
    if missing is None or not missing.any():
        return restorer.restore(photo.pixels, strength)
    if missing.all():
        return photo.pixels
    filled = photo.pixels.copy()
    filled[missing, :colours] = photo.colour.mean((0, 1), np.float64, where=~missing[..., None])
    restored = restorer.restore(filled, strength)
    restored[missing, :colours] = 0
    return restored
