"""Between stored pixels and the RGB in [0, 1] that networks take. The type decides the range."""

import numpy as np
import torch
from torch import Tensor

from clearway_models.colour import luma
from clearway_models.errors import ClearwayError

WHITE = {torch.uint8: 255, torch.uint16: 65535}
FLOAT_OVERSHOOT = 0.5  # Resampling strays a little outside [0, 1]; more means another scale.


def as_tensor(array: np.ndarray) -> Tensor:
    """(H, W, C) as (1, C, H, W), sharing its memory where torch can."""
    native = np.require(array, array.dtype.name, ["C", "W"])
    # An axis of length 1 can run backwards and still count as contiguous.
    forwards = native.copy() if min(native.strides) < 0 else native
    return torch.from_numpy(forwards)[None].permute(0, 3, 1, 2)


def as_array(image: Tensor) -> np.ndarray:
    """(1, C, H, W) on the CPU as (H, W, C), sharing its memory."""
    return image[0].permute(1, 2, 0).numpy()


def blended(unit: Tensor, restored: Tensor, strength: float) -> Tensor:
    return restored if strength == 1 else torch.lerp(unit, restored.float().clamp(0, 1), strength)


def to_unit(image: Tensor) -> Tensor:
    """(N, 1 or 3, H, W) of any stored type as fp32 RGB."""
    if image.is_floating_point():
        unit = image.float().clamp(0, 1)
    else:
        unit = image.float().div_(WHITE[image.dtype])
    return unit.expand(-1, 3, -1, -1).contiguous(memory_format=torch.channels_last)


def from_unit(unit: Tensor, like: Tensor) -> Tensor:
    """RGB with the type and the channel count of `like`."""
    unit = unit.float().clamp(0, 1)
    if like.shape[1] == 1:
        unit = luma(unit).clamp_(max=1)
    if not like.is_floating_point():
        unit = unit.mul_(WHITE[like.dtype]).round_()
    return unit.to(like.dtype, memory_format=torch.channels_last)


def check_array(array: np.ndarray) -> None:
    if not isinstance(array, np.ndarray):
        raise ClearwayError(f"a picture must be a NumPy array, not {type(array).__name__}")
    if array.ndim not in (2, 3) or not array.size or np.atleast_3d(array).shape[2] > 4:
        raise ClearwayError(
            f"a picture's shape must be (H, W) or (H, W, 1 to 4 channels), not {array.shape}"
        )
    if array.dtype.name not in ("uint8", "uint16", "float16", "float32", "float64"):
        raise ClearwayError(f"a picture's type must be uint8, uint16 or float, not {array.dtype}")
    if array.dtype.kind == "f":
        low, high = array.min(), array.max()
        if not (low >= -FLOAT_OVERSHOOT and high <= 1 + FLOAT_OVERSHOOT):  # NaN fails too.
            raise ClearwayError(f"a float picture must lie in [0, 1], not in [{low:g}, {high:g}]")
