"""Cameras store 10, 12 or 14 bits in 16, which look like a very dark photo unless it is known."""

from dataclasses import replace

import numpy as np

from clearway.media.photos.photo import Photo, Unsupported, rescaled

WHITES = {2**bits - 1: bits for bits in range(9, 17)}
STORED_WHITE = "white"  # The key in a photo's settings.


def with_white(photo: Photo, white: int) -> Photo:
    """Stretched so that `white` is 65535. `as_stored` undoes it."""
    pixels = photo.pixels.copy()
    pixels[..., : photo.colours] = rescaled(photo.colour, np.uint16, white)
    return replace(photo, pixels=pixels, settings={**photo.settings, STORED_WHITE: white})


def as_stored(photo: Photo) -> np.ndarray:
    if (white := photo.settings.get(STORED_WHITE)) is None:
        return photo.pixels
    pixels = photo.pixels.copy()
    pixels[..., : photo.colours] = rescaled(photo.colour, np.uint16, new_white=white)
    return pixels


def with_known_depth(photo: Photo, bits: int | None) -> Photo:
    """The file's word counts first, then `bits`. A photo that could be either is refused."""
    open_question = photo.format in ("png", "tiff") and STORED_WHITE not in photo.settings
    if photo.pixels.dtype != np.uint16 or not open_question:
        return photo
    top = int(photo.colour.max())
    if bits:
        if top >= 2**bits:
            raise Unsupported(f"holds values up to {top}, which is more than --bits {bits} allows")
        return with_white(photo, 2**bits - 1)
    suspect = 0 < top < 2**12 or (top in WHITES and WHITES[top] < 16)
    # Fewer bits that were already stretched leave even gaps between the values.
    if suspect and np.gcd.reduce(photo.colour, None) == 1:
        likely = max(10, top.bit_length() + top.bit_length() % 2)
        raise Unsupported(
            f"its 16-bit values reach only {top}, so it is either a {likely}-bit photo or a very "
            f"dark one; pass --bits {likely} or --bits 16"
        )
    return photo
