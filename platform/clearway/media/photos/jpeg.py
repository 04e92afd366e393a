"""JPEG, written finely enough that a second generation does not show."""

import re
from dataclasses import replace

import numpy as np

from clearway.media.photos import pillow
from clearway.media.photos.photo import Photo
from clearway.runtime.progress import console

END = b"\xff\xd9"
FRAME, SCAN = re.compile(rb"\xff[\xc0-\xc2]\0"), re.compile(rb"\xff\xda\0[\x08-\x0e]")
# Something to decode, wherever the data broke off: even just before a restart marker.
NOISE = b"".join(bytes([*range(90, 250, 3), 0xFF, 0xD0 + n % 8]) for n in range(9))
MAX_XMP_BYTES = 65_504
IPTC = 0x0404  # The Photoshop resource that holds captions and keywords.


def _has_every_scan(data: bytes) -> bool:
    """Whether each coefficient has had its last pass. A progressive file has many."""
    frame = [*FRAME.finditer(data)][-1].start()  # A thumbnail's comes before the photo's.
    finished = 0
    for scan in SCAN.finditer(data, frame):
        channels = data[scan.end()]
        first, last, precision = data[scan.end() + 1 + 2 * channels :][:3]
        finished += 0 if precision & 0xF else channels * (last - first + 1)
    return finished >= 64 * data[frame + 9]


def _iptc_segment(iptc: bytes | None) -> bytes:
    if not iptc:
        return b""
    body = b"Photoshop 3.0\08BIM" + IPTC.to_bytes(2) + bytes(2) + len(iptc).to_bytes(4) + iptc
    body += bytes(len(iptc) % 2)
    return b"\xff\xed" + (len(body) + 2).to_bytes(2) + body


def _decode(data: bytes, max_pixels: int) -> Photo:
    image = pillow.opened(data, "jpeg", max_pixels)
    extra = _iptc_segment(image.info.get("photoshop", {}).get(IPTC))
    return pillow.to_photo(image, "jpeg", dpi=image.info.get("dpi", (0, 0)), extra=extra)


def decode(data: bytes, max_pixels: int) -> Photo:
    try:
        return _decode(data, max_pixels)
    except OSError:
        # Some cameras leave out the end marker. Given one, libjpeg makes up whatever is missing,
        # so the pixels are all there only if it makes no difference what comes before it.
        data = data.removesuffix(END[:1])
        photo, other = (_decode(data + filler + END, max_pixels) for filler in (b"", NOISE))
        if not (_has_every_scan(data) and np.array_equal(photo.pixels, other.pixels)):
            raise
        return photo


def encode(photo: Photo) -> bytes:
    if len(photo.xmp or b"") > MAX_XMP_BYTES:
        console.print(f"XMP of over {MAX_XMP_BYTES:,} bytes does not fit a JPEG, and is left out.")
        photo = replace(photo, xmp=None)
    return pillow.saved(photo, "jpeg", quality=95, subsampling="4:4:4", **photo.settings)
