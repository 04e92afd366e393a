"""Pictures to time with, so that a benchmark needs no data."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from PIL import Image

from clearway.media.photos import Photo, encode_photo
from clearway.runtime import storage
from clearway.runtime.timing import Size


def hazy_picture(size: Size, seed: int = 0) -> np.ndarray:
    """Pale texture with detail at every scale, which costs a codec about what a photo does."""
    random = np.random.default_rng(seed)
    picture = Image.new("RGB", size, (170, 175, 180))
    for cell, share in ((256, 0.4), (32, 0.15), (4, 0.08)):
        shape = (size.height // cell + 2, size.width // cell + 2, 3)
        noise = Image.fromarray(random.integers(0, 256, shape, np.uint8))
        picture = Image.blend(picture, noise.resize(size, Image.Resampling.BILINEAR), share)
    return np.array(picture)


def write_pictures(folder: str, sizes: Sequence[Size]) -> None:
    """`0.jpg`, `1.jpg` and so on."""

    def write(index: int) -> None:
        data = encode_photo(Photo(hazy_picture(sizes[index], index)), "jpeg")
        storage.write_bytes(f"{folder}/{index}.jpg", data)

    with ThreadPoolExecutor() as threads:
        list(threads.map(write, range(len(sizes))))
