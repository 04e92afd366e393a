"""PNG. Pillow cannot hold 16-bit colour, so those pixels go through imagecodecs."""

import logging
import zlib
from collections.abc import Iterator

import numpy as np

from clearway.media.photos import pillow
from clearway.media.photos.bit_depth import as_stored
from clearway.media.photos.metadata import EXIF_PREFIX
from clearway.media.photos.photo import Photo, rescaled

SIGNATURE_BYTES, HEADER_BYTES, DEPTH_OFFSET = 8, 33, 24
KEPT_CHUNKS = (b"gAMA", b"cHRM", b"sRGB", b"cICP", b"pHYs")  # How to show the pixels.
# On photos this is several times faster than zlib's default strategy, and about as small.
STRATEGY = zlib.Z_RLE

logging.getLogger("imagecodecs").setLevel(logging.ERROR)  # It warns of every interlaced file.


def chunks(data: bytes) -> Iterator[tuple[bytes, memoryview]]:
    start, view = SIGNATURE_BYTES, memoryview(data)
    while start < len(data) and not data.startswith(b"IEND", start + 4):
        end = start + 8 + int.from_bytes(data[start : start + 4])
        kind = data[start + 4 : start + 8]
        # Pillow does not check this for pixel data, where a flipped bit would pass as a picture.
        if zlib.crc32(view[start + 4 : end]).to_bytes(4) != data[end : end + 4]:
            raise ValueError(f"the chunk at byte {start} fails its checksum")
        yield kind, view[start + 8 : end]
        start = end + 4


def chunk(kind: bytes, body: bytes) -> bytes:
    return len(body).to_bytes(4) + kind + body + zlib.crc32(kind + body).to_bytes(4)


def decode(data: bytes, max_pixels: int) -> Photo:
    image = pillow.opened(data, "png", max_pixels)
    found = dict(chunks(data))
    if b"eXIf" in found:  # It may follow the pixels, where Pillow has not read yet.
        image.info["exif"] = bytes(found[b"eXIf"])
    pixels = None
    if data[DEPTH_OFFSET] == 16:
        import imagecodecs

        pixels = imagecodecs.png_decode(data)
    kept = b"".join(chunk(kind, bytes(found[kind])) for kind in KEPT_CHUNKS if kind in found)
    return pillow.to_photo(image, "png", pixels, chunks=kept)


def encode(photo: Photo) -> bytes:
    extra = photo.settings.get("chunks", b"")
    if photo.icc:
        extra += chunk(b"iCCP", b"ICC profile\0\0" + zlib.compress(photo.icc))
    if photo.exif:
        extra += chunk(b"eXIf", photo.exif.removeprefix(EXIF_PREFIX))
    if photo.xmp:
        extra += chunk(b"iTXt", b"XML:com.adobe.xmp" + bytes(5) + photo.xmp)
    if photo.pixels.dtype == np.uint8:
        bare = pillow.saved(Photo(photo.pixels), "png", compress_type=STRATEGY)
    else:
        import imagecodecs

        pixels = rescaled(as_stored(photo), np.uint16).copy()  # It wants textbook strides.
        bare = bytes(imagecodecs.png_encode(pixels, strategy=STRATEGY))
    return bare[:HEADER_BYTES] + extra + bare[HEADER_BYTES:]
