"""Reads and writes photos, keeping alpha, grey, depth, colour profile, EXIF and XMP.

Each format has a module with `decode(data, max_pixels)` and `encode(photo)`. They raise whatever
their library raises, and the functions here name the file.
"""

import importlib
import os
import re
from collections.abc import Collection
from dataclasses import replace
from types import ModuleType
from typing import NamedTuple

import numpy as np
from PIL.Image import DecompressionBombError

from clearway.media.photos.photo import Photo, Unsupported, white
from clearway.runtime import storage
from clearway.runtime.memory import is_out_of_memory
from clearway.runtime.progress import console
from clearway_models.errors import ClearwayError, some

__all__ = [
    "MAX_PIXELS",
    "Photo",
    "decode_photo",
    "encode_photo",
    "encode_png",
    "format_of",
    "is_photo",
    "photos_among",
    "read_photo",
    "read_rgb",
]

MAX_PIXELS = 250_000_000


class Format(NamedTuple):
    suffixes: tuple[str, ...]
    signature: bytes  # A pattern for the first bytes of a file.
    holds_alpha: bool = True


FORMATS = {
    "jpeg": Format((".jpg", ".jpeg", ".jpe", ".jfif"), rb"\xff\xd8\xff", holds_alpha=False),
    "png": Format((".png",), rb"\x89PNG"),
    "tiff": Format((".tif", ".tiff"), rb"II[*+]\0|MM\0[*+]"),
    "webp": Format((".webp",), rb"RIFF....WEBP"),
    "avif": Format((".avif",), rb"....ftyp(....){0,8}avi[fs]"),
    "heif": Format((".heic", ".heif", ".hif"), rb"....ftyp(hei.|hev.|m[is]f1)"),
    "bmp": Format((".bmp",), rb"BM....\0\0\0\0", holds_alpha=False),
}


def format_of(name: str) -> str | None:
    """The format that a file name's suffix stands for."""
    suffix = os.path.splitext(storage.without_query(name))[1].lower()
    return next((key for key, each in FORMATS.items() if suffix in each.suffixes), None)


def is_photo(name: str) -> bool:
    return format_of(name) is not None


def photos_among(folder: str, names: Collection[str]) -> list[str]:
    """The photos among a folder's files. The others are named on stderr."""
    photos = [name for name in names if is_photo(name)]
    if not photos:
        raise ClearwayError(f"{folder}: holds no photos")
    if others := [name for name in names if not is_photo(name)]:
        console.print(storage.redact(f"{folder}: not photos, so left out: {some(others)}"))
    return photos


def _codec(format: str) -> ModuleType:
    # Imported on use: a JPEG should not wait for the libraries of the other formats.
    return importlib.import_module(f"{__name__}.{format}")


def decode_photo(data: bytes, source: str, max_pixels: int = MAX_PIXELS) -> Photo:
    """The content decides the format. `source` names the file in errors."""
    matches = (key for key, each in FORMATS.items() if re.match(each.signature, data, re.DOTALL))
    format = next(matches, None)
    if format is None:
        cause = f"not a photo in any of these formats: {', '.join(FORMATS)}"
        raise ClearwayError(f"{source}: {cause if data else 'the file is empty'}")
    try:
        return _codec(format).decode(data, max_pixels)
    except (Unsupported, DecompressionBombError) as error:
        raise ClearwayError(f"{source}: {error}") from error
    except ImportError:
        raise
    except Exception as error:  # Each codec has its own exceptions for bad bytes.
        if is_out_of_memory(error):
            raise ClearwayError(f"{source}: there is not enough memory to read it") from error
        cause = re.sub(r" <_io\.BytesIO.*>", "", str(error)).strip()
        raise ClearwayError(f"{source}: damaged or truncated {format.upper()} ({cause})") from error


def encode_photo(photo: Photo, format: str | None = None, target: str = "the photo") -> bytes:
    """Encode in `format`, or in the photo's own. `target` names the file in errors."""
    if format not in (None, photo.format):
        photo = replace(photo, format=format, settings={})
    if photo.bands is not None and photo.format != "tiff":
        raise ClearwayError(f"{target}: {photo.format.upper()} holds no further bands; use .tif")
    if photo.has_alpha and not FORMATS[photo.format].holds_alpha:
        if photo.pixels[..., -1].min() < white(photo.pixels.dtype):
            raise ClearwayError(f"{target}: {photo.format.upper()} holds no transparency; use .png")
        photo = photo.with_pixels(photo.colour)
    try:
        return _codec(photo.format).encode(photo)
    except (OSError, ValueError, RuntimeError) as error:
        raise ClearwayError(f"{target}: cannot be {photo.format.upper()} ({error})") from error


def encode_png(rgb: np.ndarray) -> bytes:
    return encode_photo(Photo(np.atleast_3d(rgb)))


def read_photo(uri: str | os.PathLike[str]) -> Photo:
    uri = os.fspath(uri)
    return decode_photo(storage.read_bytes(uri), storage.label(uri))


def read_rgb(uri: str | os.PathLike[str]) -> np.ndarray:
    """Any photo as upright uint8 (H, W, 3)."""
    return read_photo(uri).rgb()
