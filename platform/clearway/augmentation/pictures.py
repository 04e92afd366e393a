"""Between the caller's arrays, PIL images and tensors, and the simulation's batches."""

from __future__ import annotations

import cv2
import numpy as np
import torch
from PIL import Image
from torch import Tensor

from clearway.restoration.pixels import FLOAT_OVERSHOOT, WHITE, from_unit
from clearway_models.errors import ClearwayError

type Picture = np.ndarray | Image.Image | Tensor

MODES = ("L", "LA", "RGB", "RGBA", "I;16")
SHORTEST_SIDE = 8


def as_plain_tensor(values: Picture, name: str) -> Tensor:
    """Of the same shape and type, and sharing memory where torch can."""
    if isinstance(values, Tensor):
        return values.as_subclass(Tensor).detach()
    if not isinstance(values, np.ndarray | Image.Image):
        raise ClearwayError(
            f"{name}: expected an array, a PIL image or a tensor, not {type(values).__name__}"
        )
    array = np.asarray(values)
    if array.dtype.kind not in "uif":
        raise ClearwayError(f"{name}: expected numbers, not the type {array.dtype}")
    if not (array.dtype.isnative and array.flags.writeable and min(array.strides, default=0) >= 0):
        array = array.astype(array.dtype.name, order="C")
    return torch.from_numpy(array)


def _check(batch: Tensor, shape: tuple[int, ...], layout: str) -> None:
    if batch.ndim < 4 or not 1 <= batch.shape[-3] <= 4 or min(batch.shape[-2:]) < SHORTEST_SIDE:
        raise ClearwayError(
            f"picture: expected the shape (H, W), {layout}, with 1 to 4 channels and sides of "
            f"{SHORTEST_SIDE} or more, not {shape}"
        )
    if not (batch.is_floating_point() or batch.dtype in WHITE):
        raise ClearwayError(f"picture: expected uint8, uint16 or float, not {batch.dtype}")
    if batch.is_floating_point() and batch.numel():
        low, high = map(float, batch.aminmax())
        if not (low >= -FLOAT_OVERSHOOT and high <= 1 + FLOAT_OVERSHOOT):  # NaN fails too.
            raise ClearwayError(
                f"picture: floats must lie in [0, 1], not in [{low:g}, {high:g}]; "
                "simulate before you normalise"
            )


def unpack(picture: Picture) -> Tensor:
    """As (N, C, H, W), in its own type."""
    if isinstance(picture, Image.Image) and picture.mode not in MODES:
        raise ClearwayError(f"picture: a PIL image of mode {picture.mode} needs .convert('RGB')")
    batch = values = as_plain_tensor(picture, "picture")
    channels_last = not isinstance(picture, Tensor)
    if values.ndim == 2:
        batch = values[None, None]
    elif values.ndim > 2:
        batch = (values.movedim(-1, -3) if channels_last else values)[None]
    layout = "(H, W, C) or (N, H, W, C)" if channels_last else "(C, H, W) or (N, C, H, W)"
    _check(batch, tuple(values.shape), layout)
    return batch.flatten(0, -4)


def pack(batch: Tensor, like: Picture) -> Picture:
    """Undoes `unpack`."""
    if isinstance(like, Tensor):
        return batch.reshape(like.shape).as_subclass(type(like))
    pixels = batch.movedim(1, -1).contiguous().numpy()
    if isinstance(like, np.ndarray):
        return pixels.reshape(like.shape).astype(like.dtype, copy=False)
    image = Image.frombytes(like.mode, like.size, pixels.tobytes())
    image.info.update(like.info)
    return image


def _colours(batch: Tensor) -> Tensor:
    return batch[:, : 3 if batch.shape[1] >= 3 else 1]


def _is_rgb8(batch: Tensor) -> bool:
    """The usual case, which OpenCV converts several times faster than torch."""
    return batch.is_cpu and batch.dtype == torch.uint8 and batch.shape[1] == 3


def read_rgb(batch: Tensor) -> Tensor:
    """fp32 in [0, 1], as whole planes: the simulation is slow on interleaved channels."""
    if _is_rgb8(batch) and len(batch) == 1 and batch.stride(1) == 1:
        planes = cv2.split(batch[0].movedim(0, -1).numpy())
        return torch.from_numpy(np.stack(planes, dtype=np.float32))[None].div_(255)
    rgb = _colours(batch).expand(-1, 3, -1, -1)
    rgb = rgb.to(torch.float32, copy=True, memory_format=torch.contiguous_format)
    return rgb.clamp_(0, 1) if batch.is_floating_point() else rgb.div_(WHITE[batch.dtype])


def write_rgb(rgb: Tensor, batch: Tensor) -> None:
    """Puts `rgb` in the place of the colours of `batch`. Alpha stays."""
    interleaved = batch.movedim(1, -1)
    if not _is_rgb8(batch):
        _colours(batch).copy_(from_unit(rgb, _colours(batch)))
        return
    for planes, pixels in zip(rgb.numpy(), interleaved.numpy(), strict=True):
        levels = [cv2.convertScaleAbs(plane, alpha=255) for plane in planes]
        if pixels.flags.c_contiguous:
            cv2.merge(levels, pixels)
        else:
            np.stack(levels, out=pixels.transpose(2, 0, 1))
