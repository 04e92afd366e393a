"""What the formats that go through Pillow share."""

import importlib
import io
import tempfile
from typing import Any

import numpy as np
from PIL import Image

from clearway.media.photos.large_jpeg import LargeJpeg
from clearway.media.photos.metadata import carried_over, turned, without_orientation
from clearway.media.photos.photo import Photo, check_header, rescaled

PLUGINS = {name.lower(): name for name in ("Avif", "Bmp", "Png", "Tiff", "WebP")}


def opened(data: bytes, format: str, max_pixels: int) -> Image.Image:
    """The header alone: no pixels are decoded yet."""
    # The limit of `Image.open` is below what cameras make, and belongs to the host program.
    if format == "jpeg":
        image = LargeJpeg(data)
    else:
        plugin = importlib.import_module(f"PIL.{PLUGINS[format]}ImagePlugin")
        image = getattr(plugin, f"{PLUGINS[format]}ImageFile")(io.BytesIO(data))
    check_header(image.width, image.height, getattr(image, "n_frames", 1), max_pixels)
    return image


def plain_pixels(image: Image.Image) -> np.ndarray:
    """8-bit grey or RGB, with alpha if the image has any kind of transparency."""
    if image.mode == "CMYK" and image.info.get("icc_profile"):
        from PIL import ImageCms

        inks = io.BytesIO(image.info["icc_profile"])
        screen = ImageCms.createProfile("sRGB")
        return np.array(ImageCms.profileToProfile(image, inks, screen, outputMode="RGB"))
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    mode += "A" if image.has_transparency_data else ""
    return np.array(image if image.mode == mode else image.convert(mode))


def to_photo(
    image: Image.Image, format: str, pixels: np.ndarray | None = None, **settings: Any
) -> Photo:
    """`pixels` stands in for the image's own, where they are deeper than Pillow can hold."""
    pixels = plain_pixels(image) if pixels is None else pixels
    exif, orientation = without_orientation(image.info.get("exif"))
    icc = None if image.mode == "CMYK" else image.info.get("icc_profile")
    xmp = carried_over(image.info.get("xmp"), orientation != 1)
    return Photo(turned(np.atleast_3d(pixels), orientation), format, icc, exif, settings, xmp)


def saved(photo: Photo, format: str, **options: Any) -> bytes:
    """Encoded at 8 bits, with the colour profile, EXIF and XMP."""
    pixels = rescaled(photo.pixels, np.uint8)
    image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    options |= {"icc_profile": photo.icc, "exif": photo.exif or b"", "xmp": photo.xmp or b""}
    # Pillow lets other threads run while it encodes a JPEG to a real file, but not to memory.
    with tempfile.TemporaryFile() as file:
        image.save(file, format, **options)
        file.seek(0)
        return file.read()
