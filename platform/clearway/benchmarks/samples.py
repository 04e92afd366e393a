"""Pictures to time with, so that a benchmark needs no data."""

import numpy as np
from PIL import Image

from clearway.benchmarks.records import Size


def hazy_picture(size: Size, seed: int = 0) -> np.ndarray:
    """Pale texture with detail at every scale, which costs a codec about what a photo does."""
    random = np.random.default_rng(seed)
    picture = Image.new("RGB", size, (170, 175, 180))
    for cell, share in ((256, 0.4), (32, 0.15), (4, 0.08)):
        shape = (size.height // cell + 2, size.width // cell + 2, 3)
        noise = Image.fromarray(random.integers(0, 256, shape, np.uint8))
        picture = Image.blend(picture, noise.resize(size, Image.Resampling.BILINEAR), share)
    return np.array(picture)
