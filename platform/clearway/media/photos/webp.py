"""WebP. A lossless file stays lossless."""

from dataclasses import replace

from clearway.media.photos import pillow
from clearway.media.photos.photo import Photo


def is_lossless(data: bytes) -> bool:
    start = 12
    while start < len(data) and not data.startswith((b"VP8 ", b"VP8L"), start):
        size = int.from_bytes(data[start + 4 : start + 8], "little")
        start += 8 + size + size % 2
    return data.startswith(b"VP8L", start)


def decode(data: bytes, max_pixels: int) -> Photo:
    image = pillow.opened(data, "webp", max_pixels)
    return pillow.to_photo(image, "webp", lossless=is_lossless(data))


def encode(photo: Photo) -> bytes:
    if photo.is_grey:  # WebP stores only colour, which a grey profile does not describe.
        photo = replace(photo, icc=None)
    lossless = photo.settings.get("lossless", False)
    quality = 25 if lossless else 95  # For a lossless file this is only the effort spent.
    return pillow.saved(photo, "webp", lossless=lossless, quality=quality, exact=True)
