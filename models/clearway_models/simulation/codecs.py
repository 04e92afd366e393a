"""The losses of JPEG and H.264 with 4:2:0 chroma, batched so that they run on the device."""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from clearway_models import colour
from clearway_models.simulation.arithmetic import blur, halved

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


def _quantize_blocks(planes: Tensor, step: Tensor, dead_zone: Tensor | None = None) -> Tensor:
    """Rounds the 64 cosine terms of each 8x8 block to multiples of `step`."""
    index = torch.arange(8, device=planes.device)
    cosines = torch.cos((2 * index + 1) * index[:, None] * math.pi / 16)
    cosines = cosines / cosines.square().sum(1, keepdim=True).sqrt()
    transform = (cosines[:, None, :, None] * cosines[None, :, None, :]).reshape(64, 64)
    count, channels, height, width = planes.shape
    blocks = planes.reshape(count, channels, height // 8, 8, width // 8, 8).transpose(3, 4)
    levels = blocks.reshape(count, channels, -1, 64) @ transform.T / step
    if dead_zone is not None:
        levels = levels - dead_zone * levels.sign()
    coded = (levels.round() * step) @ transform
    return coded.view(blocks.shape).transpose(3, 4).reshape(planes.shape)


def _in_yuv420(image: Tensor, code: Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]) -> Tensor:
    """`code` takes and gives luma and chroma, both centred on zero."""
    height, width = image.shape[2:]
    padded = F.pad(image, [0, -width % 16, 0, -height % 16], "replicate")
    red, luma, blue = padded[:, :1], colour.luma(padded), padded[:, 2:]
    chroma = halved(torch.cat([(blue - luma) / 1.772, (red - luma) / 1.402], 1))
    luma, chroma = code(luma - 128 / 255, chroma)
    luma = luma + 128 / 255
    to_blue, to_red = F.interpolate(chroma, scale_factor=2, mode="bilinear").split(1, 1)
    red, blue = luma + 1.402 * to_red, luma + 1.772 * to_blue
    green = (luma - 0.299 * red - 0.114 * blue) / 0.587
    return torch.cat([red, green, blue], 1)[:, :, :height, :width].clamp(0, 1)


def jpeg(image: Tensor, quality: Tensor) -> Tensor:
    """Baseline JPEG. `quality` is libjpeg's over 100, shaped (N, 1, 1, 1)."""
    scale = torch.where(quality < 0.5, 0.5 / quality.clamp(min=0.01), 2 - 2 * quality)

    def coded(planes: Tensor, steps: tuple[tuple[int, ...], ...]) -> Tensor:
        step = (planes.new_tensor(steps).flatten() * scale).round().clamp(1, 255) / 255
        return _quantize_blocks(planes, step)

    return _in_yuv420(image, lambda y, uv: (coded(y, LUMA_STEPS), coded(uv, CHROMA_STEPS)))


def h264(image: Tensor, qp: Tensor) -> Tensor:
    """The look of an H.264 key frame: one step for all terms, a dead zone, then deblocking."""
    step = ((qp - 4) / 6).exp2() / 255
    # Prediction from the neighbours gets a block's mean nearly right, so it has a finer step.
    waves = (torch.arange(64, device=image.device) > 0).float()

    def coded(planes: Tensor) -> Tensor:
        blocks = _quantize_blocks(planes, step * (0.5 + 0.5 * waves), waves / 6)
        smooth = blur(blocks)
        return torch.lerp(blocks, smooth, (1 - (smooth - blocks).abs() / (0.12 * step)).relu())

    return _in_yuv420(image, lambda luma, chroma: (coded(luma), coded(chroma)))
