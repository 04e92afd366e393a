"""The losses of baseline JPEG with 4:2:0 chroma, batched so that it runs on the device."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from clearway_models import colour
from clearway_models.simulation.arithmetic import halved

# The example tables of ITU-T T.81, annex K.
LUMA_STEPS = (
    (16, 11, 10, 16, 24, 40, 51, 61),
    (12, 12, 14, 19, 26, 58, 60, 55),
    (14, 13, 16, 24, 40, 57, 69, 56),
    (14, 17, 22, 29, 51, 87, 80, 62),
    (18, 22, 37, 56, 68, 109, 103, 77),
    (24, 35, 55, 64, 81, 104, 113, 92),
    (49, 64, 78, 87, 103, 121, 120, 101),
    (72, 92, 95, 98, 112, 100, 103, 99),
)
CHROMA_STEPS = (
    (17, 18, 24, 47, 99, 99, 99, 99),
    (18, 21, 26, 66, 99, 99, 99, 99),
    (24, 26, 56, 99, 99, 99, 99, 99),
    (47, 66, 99, 99, 99, 99, 99, 99),
    *((99,) * 8,) * 4,
)


def _quantize_blocks(planes: Tensor, steps: tuple[tuple[int, ...], ...], scale: Tensor) -> Tensor:
    index = torch.arange(8, device=planes.device)
    cosines = torch.cos((2 * index + 1) * index[:, None] * math.pi / 16)
    cosines = cosines / cosines.square().sum(1, keepdim=True).sqrt()
    transform = (cosines[:, None, :, None] * cosines[None, :, None, :]).reshape(64, 64)
    step = (planes.new_tensor(steps).flatten() * scale).round().clamp(1, 255) / 255
    count, channels, height, width = planes.shape
    blocks = planes.reshape(count, channels, height // 8, 8, width // 8, 8).transpose(3, 4)
    spectrum = blocks.reshape(count, channels, -1, 64) @ transform.T
    coded = ((spectrum / step).round() * step) @ transform
    return coded.view(blocks.shape).transpose(3, 4).reshape(planes.shape)


def compress(image: Tensor, quality: Tensor) -> Tensor:
    """`quality` is libjpeg's over 100, shaped (N, 1, 1, 1)."""
    height, width = image.shape[2:]
    padded = F.pad(image, [0, -width % 16, 0, -height % 16], "replicate")
    red, luma, blue = padded[:, :1], colour.luma(padded), padded[:, 2:]
    chroma = halved(torch.cat([(blue - luma) / 1.772, (red - luma) / 1.402], 1))
    scale = torch.where(quality < 0.5, 0.5 / quality.clamp(min=0.01), 2 - 2 * quality)
    luma = _quantize_blocks(luma - 128 / 255, LUMA_STEPS, scale) + 128 / 255
    chroma = _quantize_blocks(chroma, CHROMA_STEPS, scale)
    to_blue, to_red = F.interpolate(chroma, scale_factor=2, mode="bilinear").split(1, 1)
    red, blue = luma + 1.402 * to_red, luma + 1.772 * to_blue
    green = (luma - 0.299 * red - 0.114 * blue) / 0.587
    return torch.cat([red, green, blue], 1)[:, :, :height, :width].clamp(0, 1)
