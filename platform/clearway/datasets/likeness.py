"""Digests of what a picture shows, which survive resizing, recompression and a change of light."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache

import cv2
import numpy as np
from PIL import ImageOps

from clearway.media.photos import MAX_PIXELS, decode_photo
from clearway.media.photos.large_jpeg import LargeJpeg
from clearway.runtime import storage

SIDE, BAND = 64, 16
BITS = BAND * BAND
# In bits that differ. Reduced JPEG copies measured 16 at most, and a fixed camera's neighbouring
# frames mostly under 32. Other views were 54 or more apart, and mostly over 90.
COPY, SAME_VIEW = 24, 48
DISTANCES_AT_ONCE = 2**23


def picture_digest(pixels: np.ndarray) -> str:
    """Which low frequencies lie above their median. Runs store these, so it must never change."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if pixels.ndim == 3 else pixels
    small = cv2.resize(grey, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    low = cv2.dct(small.astype(np.float32))[1 : BAND + 1, 1 : BAND + 1]
    return np.packbits(low > np.median(low)).tobytes().hex()


@cache
def _file_digest(uri: str, checksum: str) -> str:
    data = storage.read_bytes(uri)
    # A JPEG can be decoded at an eighth of its size. Any fault is for `decode_photo` to name.
    with suppress(OSError, SyntaxError, ValueError), LargeJpeg(data) as image:
        if image.width * image.height <= MAX_PIXELS:
            image.draft("L", (4 * SIDE, 4 * SIDE))
            return picture_digest(np.asarray(ImageOps.exif_transpose(image).convert("L")))
    return picture_digest(decode_photo(data, storage.redact(uri)).rgb())


def file_digests(uris: Sequence[str]) -> list[str]:
    """A process decodes each file once, unless it changes."""
    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        return list(pool.map(lambda uri: _file_digest(uri, storage.checksum(uri)), uris))


def _signs(digests: Sequence[str]) -> np.ndarray:
    bits = np.unpackbits(np.frombuffer(bytes.fromhex("".join(digests)), np.uint8))
    return bits.reshape(-1, BITS).astype(np.float32) * 2 - 1


def _matches(digests: Sequence[str], known: Sequence[str], within: int) -> Iterator[np.ndarray]:
    """For each of `digests`, a mask over `known`."""
    ours, theirs = _signs(digests), _signs(known)
    rows = max(1, DISTANCES_AT_ONCE // max(1, len(known)))
    for start in range(0, len(ours), rows):
        yield from ours[start : start + rows] @ theirs.T >= BITS - 2 * within


def found_among(digests: Sequence[str], known: Sequence[str]) -> list[bool]:
    """Whether each picture is a copy of a known one."""
    return [bool(mask.any()) for mask in _matches(digests, known, COPY)]


def joined(groups: Sequence[str], digests: Sequence[str], within: int = COPY) -> list[str]:
    """Each picture's group, once groups with like pictures are one, under their first name."""
    names = sorted(set(groups))
    numbers = {name: number for number, name in enumerate(names)}
    labels = np.array([numbers[group] for group in groups])
    for mask in _matches(digests, digests, within):
        if len(alike := np.unique(labels[mask])) > 1:
            labels[np.isin(labels, alike)] = alike[0]
    return [names[label] for label in labels]
