"""Models run one after the other, scored as one."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from skimage.util import img_as_float32, img_as_ubyte

Restore = Callable[[np.ndarray], np.ndarray]
Models = Mapping[str, Restore]


def chain(steps: Sequence[Restore]) -> Restore:
    def restore(picture: np.ndarray) -> np.ndarray:
        # Rounding a dark picture to 8 bits between the steps would handicap the chain.
        unit = img_as_float32(picture)
        for step in steps:
            unit = step(unit)
        return img_as_ubyte(unit)

    return restore
