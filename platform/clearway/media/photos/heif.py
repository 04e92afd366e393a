"""HEIC and HEIF, through libheif, which turns the picture upright by itself."""

import io

import numpy as np
import pillow_heif

from clearway.media.photos.metadata import carried_over, without_orientation
from clearway.media.photos.photo import Photo, check_header, rescaled

MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}
# At the encoder's default preset a phone's photo takes most of a minute.
ENCODER_OPTIONS = {"preset": "superfast"}


def decode(data: bytes, max_pixels: int) -> Photo:
    file = pillow_heif.open_heif(io.BytesIO(data), convert_hdr_to_8bit=False)
    check_header(file.size[0], file.size[1], len(file), max_pixels)
    exif, _ = without_orientation(file.info.get("exif"))
    settings = {key: file.info[key] for key in ("nclx_profile", "bit_depth") if key in file.info}
    pixels = np.atleast_3d(np.array(file))
    xmp = carried_over(file.info.get("xmp"), turned=True)
    return Photo(pixels, "heif", file.info.get("icc_profile"), exif, settings, xmp)


def encode(photo: Photo) -> bytes:
    height, width, channels = photo.pixels.shape
    deep = photo.pixels.dtype != np.uint8
    pixels = rescaled(photo.pixels, np.uint16) if deep else photo.pixels
    file = io.BytesIO()
    pillow_heif.encode(
        MODES[channels] + (";16" if deep else ""),
        (width, height),
        pixels.tobytes(),
        file,
        quality=-1 if photo.has_alpha else 80,  # Lossless is the only way to keep alpha exact.
        enc_params=dict(ENCODER_OPTIONS),
        icc_profile=photo.icc,
        exif=photo.exif,
        xmp=photo.xmp,
        **photo.settings,
    )
    return file.getvalue()
