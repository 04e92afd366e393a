"""EXIF and XMP for the restored photo: upright, and silent about data that is not carried over."""

import re
import struct
from xml.dom import minidom
from xml.parsers.expat import ExpatError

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


# Gain maps, depth maps, motion photos and continued XMP all follow the picture in its file.
ATTACHMENTS = re.compile(
    r"(hdrgm|HDRGainMap|Container|GContainer|GDepth|GImage|GAudio|xmpNote):\w+"
    r"|(GCamera|Camera):(MotionPhoto|MicroVideo)\w*|xmp:Thumbnails"
)
ORIENTATION = re.compile(rb"""(tiff:Orientation(?:\s*=\s*["']|>))\d""")


def _without_attachments(xmp: bytes) -> bytes | None:
    try:
        document = minidom.parseString(xmp.rstrip(b"\0"))
        for element in document.getElementsByTagName("*"):
            if ATTACHMENTS.fullmatch(element.tagName) and element.parentNode:
                element.parentNode.removeChild(element)
            for name in [*filter(ATTACHMENTS.fullmatch, element.attributes.keys())]:
                element.removeAttribute(name)
        return "".join(node.toxml() for node in document.childNodes).encode()
    except (ExpatError, RecursionError):
        return None  # Broken XMP is no reason to refuse sound pixels.


def carried_over(xmp: bytes | str | None, turned: bool) -> bytes | None:
    """`turned` says that the pixels have been turned upright."""
    if not xmp:
        return None
    xmp = xmp.encode() if isinstance(xmp, str) else xmp
    xmp = ORIENTATION.sub(rb"\g<1>1", xmp) if turned else xmp
    return _without_attachments(xmp) if ATTACHMENTS.search(xmp.decode("latin-1")) else xmp
