"""The fast path: restore a reduced copy, and carry the result over as a local gain and offset.

The gain is what the network did to the copy's finest detail. So finer detail still is raised
where it removed haze, and lowered where it removed noise.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import cv2
import torch
from torch import Tensor
from torch.nn import functional as F

from clearway.restoration.pixels import as_array, as_tensor, blended, from_unit, to_unit
from clearway.restoration.tiling import padded, round_up

# The copy is halved once more from each of these numbers of pixels.
PHOTO_STEPS = (500_000, 1_500_000, 16_000_000, 64_000_000)
VIDEO_STEPS = (200_000, 500_000, *PHOTO_STEPS[2:])  # A frame has far less time than a photo.
REDUCTIONS = (1, 2, 4, 8, 16)
NO_DETAIL = 1e-6  # A variance of about a quarter of a grey level, squared.
MOST_GAIN = 8.0
LEVELS = torch.arange(256).view(1, 1, 1, -1) / 255
CPU_STRIP_PIXELS, GPU_STRIP_PIXELS = 2**18, 2**24  # The first keeps a strip in the cache.


def reduction_for(height: int, width: int, steps: Sequence[int] = PHOTO_STEPS) -> int:
    """1, 2, 4 and so on. It has no branch, so an exported graph works it out for itself."""
    return 1 + sum(2**n * min(height * width // pixels, 1) for n, pixels in enumerate(steps))


def resized(maps: Tensor, height: int, width: int) -> Tensor:
    """Bilinear, for fp32 maps of up to four channels. On a CPU, OpenCV is six times as fast."""
    if not torch.compiler.is_exporting():
        if maps.shape[2:] == (height, width):
            return maps
        if maps.is_cpu and len(maps) == 1:
            planes = cv2.resize(as_array(maps), (width, height))
            return as_tensor(planes.reshape(height, width, -1))
    return F.interpolate(maps, (height, width), mode="bilinear")


def block_means(unit: Tensor, factor: int) -> Tensor:
    """Of blocks of that side, which divides the picture's. Bilinear halving is a mean of four."""
    height, width = unit.shape[2:]
    for step in REDUCTIONS[1:-1]:
        side = min(step, factor)
        unit = resized(unit, height // side, width // side)
    return resized(unit, height // factor, width // factor)


def _local_mean(maps: Tensor) -> Tensor:
    """Over 3x3 pixels. Pooling is far slower on so few channels."""
    wide = F.pad(maps, (1, 1, 1, 1), mode="replicate")
    rows = wide[:, :, :-2] + wide[:, :, 1:-1] + wide[:, :, 2:]
    return (rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]) / 9


def _mean_product(first: Tensor, second: Tensor) -> Tensor:
    red, green, blue = (first * second).split(1, 1)
    return _local_mean(red + green + blue) / 3


def gain_and_offset(small: Tensor, restored: Tensor) -> tuple[Tensor, Tensor]:
    """`restored = gain * small + offset` at every pixel. All colours share the gain."""
    change = restored - small
    detail, changed = small - _local_mean(small), change - _local_mean(change)
    slope = _mean_product(detail, changed) / (_mean_product(detail, detail) + NO_DETAIL)
    gain = (1 + slope).clamp(0.0, MOST_GAIN)
    return gain, restored - gain * small


def _strip_rows(image: Tensor, factor: int, device: torch.device) -> int:
    pixels = CPU_STRIP_PIXELS if device.type == "cpu" else GPU_STRIP_PIXELS
    return round_up(pixels / image.shape[3], factor)


def shrunk(image: Tensor, factor: int, device: torch.device) -> Tensor:
    """Stored pixels as fp32 RGB, `factor` times smaller. No large fp32 copy is made."""
    strips = image.split(_strip_rows(image, factor, device), 2)
    means = [block_means(padded(to_unit(each.to(device)), factor), factor) for each in strips]
    return torch.cat(means, 2).contiguous(memory_format=torch.channels_last)


class Adjustment(NamedTuple):
    """`gain * curve(x) + offset`, where the two maps are `factor` times smaller than x."""

    factor: int
    offset: Tensor
    gain: Tensor | None = None
    curve: Callable[[Tensor], Tensor] = lambda unit: unit

    def applied(self, image: Tensor, strength: float = 1.0) -> Tensor:
        """To stored pixels, strip by strip. The result has their type and device."""
        result, device = torch.empty_like(image), self.offset.device
        rows, table = _strip_rows(image, self.factor, device), None
        if image.dtype == torch.uint8 and image.shape[:2] == (1, 3) and strength == 1:
            table = self.curve(LEVELS).flatten().numpy() if device.type == "cpu" else None
        gains = self.gain
        if gains is not None and device.type == "cpu":  # Broadcasting over colours is slow.
            gains = torch.cat([gains.permute(0, 2, 3, 1)] * 3, 3).permute(0, 3, 1, 2)
        for top in range(0, image.shape[2], rows):
            strip = image[:, :, top : top + rows].to(device)
            offset = self._under(self.offset, strip, top)
            gain = None if gains is None else self._under(gains, strip, top)
            if table is None:
                unit = to_unit(strip)
                curved = self.curve(unit) if gain is None else self.curve(unit) * gain
                strip = from_unit(blended(unit, curved + offset, strength), strip)
            else:  # The usual case, in half the time.
                curved = as_tensor(cv2.LUT(as_array(strip), table))
                curved = curved if gain is None else curved.mul_(gain)
                terms = as_array(curved), 255, as_array(offset), 255, 0
                strip = as_tensor(cv2.addWeighted(*terms, dtype=cv2.CV_8U))
            result[:, :, top : top + rows] = strip
        return result

    def _under(self, maps: Tensor, strip: Tensor, top: int) -> Tensor:
        """The maps, enlarged. They are cut a row wider on each side, so strips join exactly."""
        factor, (height, width) = self.factor, strip.shape[2:]
        first = max(0, top // factor - 1)
        maps = maps[:, :, first : (top + height) // factor + 2]
        large = resized(maps, maps.shape[2] * factor, maps.shape[3] * factor)
        return large[:, :, top - first * factor :][:, :, :height, :width]
