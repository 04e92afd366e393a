"""BMP."""

from clearway.media.photos import pillow
from clearway.media.photos.photo import Photo


def decode(data: bytes, max_pixels: int) -> Photo:
    return pillow.to_photo(pillow.opened(data, "bmp", max_pixels), "bmp")


def encode(photo: Photo) -> bytes:
    return pillow.saved(photo, "bmp")
