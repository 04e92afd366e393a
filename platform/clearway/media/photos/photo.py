"""A decoded photo, in the one form that every format reads into and writes from."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np


class Unsupported(ValueError):
    """The file is sound, but cannot be handled without losing part of it."""


@dataclass(frozen=True)
class Photo:
    pixels: np.ndarray  # Upright (H, W, C): grey, grey and alpha, RGB or RGBA.
    format: str = "png"
    icc: bytes | None = None
    exif: bytes | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)  # Only `format` understands these.
    xmp: bytes | None = None
    bands: np.ndarray | None = None  # (H, W, C) that are neither colour nor alpha, as infrared.
    missing: np.ndarray | None = None  # (H, W), true where a map has no data. Those pixels are 0.

    @property
    def has_alpha(self) -> bool:
        return self.pixels.shape[2] in (2, 4)

    @property
    def is_grey(self) -> bool:
        return self.pixels.shape[2] < 3

    @property
    def colours(self) -> int:
        return 1 if self.is_grey else 3

    @property
    def colour(self) -> np.ndarray:
        return self.pixels[..., : self.colours]

    def rgb(self) -> np.ndarray:
        """uint8 (H, W, 3), without alpha."""
        colour = rescaled(self.colour, np.uint8)
        return np.repeat(colour, 3, 2) if self.is_grey else np.ascontiguousarray(colour)

    def with_pixels(self, pixels: np.ndarray) -> "Photo":
        return replace(self, pixels=np.atleast_3d(pixels))


def white(dtype: Any) -> int:
    return np.iinfo(dtype).max if np.dtype(dtype).kind == "u" else 1


def rescaled(
    pixels: np.ndarray, dtype: Any, old_white: int | None = None, new_white: int | None = None
) -> np.ndarray:
    """The same tones as unsigned integers. The whites default to those of the two types."""
    old_white, new_white = old_white or white(pixels.dtype), new_white or white(dtype)
    if old_white == new_white:
        return pixels.astype(dtype, copy=False)
    scaled = np.multiply(pixels, new_white / old_white, dtype=np.float32)
    return scaled.clip(0, new_white, out=scaled).round(out=scaled).astype(dtype)


def check_header(width: int, height: int, frames: int, max_pixels: int) -> None:
    if width * height > max_pixels:
        limit = f"{max_pixels / 1e6:g} megapixels"
        raise Unsupported(f"{width}x{height} is larger than the limit of {limit}")
    if frames > 1:
        raise Unsupported(f"holds {frames} frames or pages, and a photo has one")
