"""Applies the turn that EXIF asks for, and takes the request out."""

import struct

import numpy as np

EXIF_PREFIX = b"Exif\0\0"
ORIENTATION_TAG = 274
ENTRY_BYTES = 12


def without_orientation(exif: bytes | None) -> tuple[bytes | None, int]:
    """EXIF that says "upright" and links no stale thumbnail, and the orientation that it had.

    It is edited in place: maker notes hold offsets that a rewrite would break.
    """
    if not exif:
        return None, 1
    block = bytearray(exif.removeprefix(EXIF_PREFIX))
    order, orientation = "<" if block.startswith(b"II") else ">", 1
    try:
        (directory,) = struct.unpack_from(f"{order}I", block, 4)
        (count,) = struct.unpack_from(f"{order}H", block, directory)
        end = directory + 2 + count * ENTRY_BYTES
        for entry in range(directory + 2, end, ENTRY_BYTES):
            tag, kind = struct.unpack_from(f"{order}HH", block, entry)
            if tag == ORIENTATION_TAG:
                value = order + ("I" if kind == 4 else "H")
                (orientation,) = struct.unpack_from(value, block, entry + 8)
                struct.pack_into(value, block, entry + 8, 1)
        struct.pack_into("I", block, end, 0)
    except struct.error:
        return None, orientation  # Broken EXIF is no reason to refuse sound pixels.
    return EXIF_PREFIX + bytes(block), orientation


def turned(pixels: np.ndarray, orientation: int) -> np.ndarray:
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return np.ascontiguousarray(pixels)
