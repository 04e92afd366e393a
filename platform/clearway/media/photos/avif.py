"""AVIF. Pillow holds only 8 bits, so 10- and 12-bit pixels go through OpenCV."""

import cv2
import numpy as np

from clearway.media.photos import pillow
from clearway.media.photos.metadata import EXIF_PREFIX
from clearway.media.photos.photo import Photo, rescaled

QUALITY, SPEED = 90, 8
COLOUR_BOX = b"colrnclx"  # Four bytes follow: the primaries and the transfer curve.
BLUE_FIRST = {1: [0], 2: [0, 0, 0, 1], 3: [2, 1, 0], 4: [2, 1, 0, 3]}  # OpenCV's channel order.


def bit_depth(data: bytes) -> int:
    flags = data[data.index(b"av1C") + 6]
    return 12 if flags & 0x20 else 10 if flags & 0x40 else 8


def decode(data: bytes, max_pixels: int) -> Photo:
    image = pillow.opened(data, "avif", max_pixels)
    bits, pixels = bit_depth(data), None
    if bits > 8:
        deep = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
        if deep is None:
            raise ValueError("the pixels cannot be decoded")
        deep = np.atleast_3d(deep)
        pixels = rescaled(deep[..., BLUE_FIRST[deep.shape[2]]], np.uint16, 2**bits - 1)
    colour_space = data.partition(COLOUR_BOX)[2][:4]
    return pillow.to_photo(image, "avif", pixels, bits=bits, colour_space=colour_space)


def encode_deep(photo: Photo, quality: int) -> bytes:
    bits = photo.settings.get("bits", 12)
    pixels = photo.pixels[..., BLUE_FIRST[photo.pixels.shape[2]]]
    notes = {
        cv2.IMAGE_METADATA_EXIF: (photo.exif or b"").removeprefix(EXIF_PREFIX),
        cv2.IMAGE_METADATA_ICCP: photo.icc,
        cv2.IMAGE_METADATA_XMP: photo.xmp,
    }
    present = {kind: np.frombuffer(note, np.uint8) for kind, note in notes.items() if note}
    options = [cv2.IMWRITE_AVIF_DEPTH, bits, cv2.IMWRITE_AVIF_QUALITY, quality]
    done, encoded = cv2.imencodeWithMetadata(
        ".avif",
        rescaled(pixels, np.uint16, new_white=2**bits - 1),
        list(present),
        list(present.values()),
        [*options, cv2.IMWRITE_AVIF_SPEED, SPEED],
    )
    if not done:
        raise ValueError("the AVIF encoder refused it")
    return encoded.tobytes()


def encode(photo: Photo) -> bytes:
    quality = 100 if photo.has_alpha else QUALITY  # Alpha is exact only at the top setting.
    if photo.pixels.dtype == np.uint8:
        data = pillow.saved(photo, "avif", quality=quality, speed=SPEED)
    else:
        data = encode_deep(photo, quality)
    # Both encoders label everything sRGB, which would dull a wide-gamut or HDR photo.
    before, box, after = data.partition(COLOUR_BOX)
    colour_space = photo.settings.get("colour_space", b"") if box else b""
    return before + box + colour_space + after[len(colour_space) :]
