"""JPEG, written finely enough that a second generation does not show."""

from clearway.media.photo_formats import pillow
from clearway.media.photo_formats.photo import Photo


def decode(data: bytes, max_pixels: int) -> Photo:
    image = pillow.opened(data, "jpeg", max_pixels)
    return pillow.to_photo(image, "jpeg", dpi=image.info.get("dpi", (0, 0)))


def encode(photo: Photo) -> bytes:
    return pillow.saved(photo, "jpeg", quality=95, subsampling="4:4:4", **photo.settings)
