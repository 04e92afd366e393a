"""Two baselines that need no training, as networks so that they tile and steady like the rest."""

import torch
from torch import Tensor
from torch.nn import functional as F

from clearway_models.colour import luma
from clearway_models.networks.base import Network, Window


def dark_channel(image: Tensor, radius: int) -> Tensor:
    """The least value of any colour in the square around each pixel."""
    size = 2 * radius + 1
    across = F.max_pool2d(-image.amin(1, keepdim=True), (1, size), 1, (0, radius))
    return -F.max_pool2d(across, (size, 1), 1, (radius, 0))


def box_mean(maps: Tensor, radius: int) -> Tensor:
    size = 2 * radius + 1
    across = F.avg_pool2d(maps, (1, size), 1, (0, radius), count_include_pad=False)
    return F.avg_pool2d(across, (size, 1), 1, (radius, 0), count_include_pad=False)


class DarkChannelPrior(Network):
    """He, Sun and Tang's prior: J = (I - A) / t + A, where t = 1 - 0.95 dark(I / A).

    A guided filter, fitted at a quarter of the size, snaps t to the picture's edges.
    """

    PATCH_RADIUS = 7
    GUIDE_RADIUS = 10  # At a quarter of the size.
    HAZE_REMOVED = 0.95
    MIN_TRANSMISSION = 0.1
    multiple = 4
    halo = PATCH_RADIUS + multiple * (2 * GUIDE_RADIUS + 1)

    def context(self, image: Tensor) -> Tensor:
        """The airlight: the mean colour of the haziest thousandth of the picture."""
        dark = dark_channel(image, self.PATCH_RADIUS).flatten(2)
        haziest = dark.topk(max(1, dark.shape[2] // 1000)).indices
        colours = image.flatten(2).gather(2, haziest.expand(-1, 3, -1))
        return colours.mean(2)[..., None, None].clamp(min=1 / 255)

    def restore(self, tile: Tensor, context: Tensor, window: Window | None = None) -> Tensor:
        rough = 1 - self.HAZE_REMOVED * dark_channel(tile / context, self.PATCH_RADIUS)
        transmission = self._guided(rough, luma(tile)).clamp(self.MIN_TRANSMISSION, 1)
        return (tile - context) / transmission + context

    def _guided(self, rough: Tensor, guide: Tensor) -> Tensor:
        moments = torch.cat([guide, rough, guide * guide, guide * rough], 1)
        means = box_mean(F.avg_pool2d(moments, self.multiple), self.GUIDE_RADIUS)
        guide_mean, rough_mean, square, cross = means.split(1, 1)
        slope = (cross - guide_mean * rough_mean) / (square - guide_mean**2 + 1e-3)
        line = box_mean(torch.cat([slope, rough_mean - slope * guide_mean], 1), self.GUIDE_RADIUS)
        line = F.interpolate(line, scale_factor=self.multiple, mode="bilinear")
        return line[:, :1] * guide + line[:, 1:]


class Clahe(Network):
    """Contrast-limited adaptive histogram equalisation of brightness, on an 8x8 grid."""

    GRID = 8
    LEVELS = 256
    CLIP_LIMIT = 2.0
    multiple = GRID

    def context(self, image: Tensor) -> Tensor:
        """The tone curve of each region, (N, LEVELS, GRID, GRID)."""
        levels = (luma(image)[:, 0] * (self.LEVELS - 1)).round().long().clamp(0, self.LEVELS - 1)
        regions = levels.unflatten(2, (self.GRID, -1)).unflatten(1, (self.GRID, -1))
        regions = regions.permute(0, 2, 4, 1, 3).flatten(1, 2)
        counts = image.new_zeros(len(image), self.LEVELS, self.GRID, self.GRID)
        counts.scatter_add_(1, regions, image.new_ones(regions.shape))
        shares = (counts / regions.shape[1]).clamp(max=self.CLIP_LIMIT / self.LEVELS)
        return (shares + (1 - shares.sum(1, keepdim=True)) / self.LEVELS).cumsum(1)

    def restore(self, tile: Tensor, context: Tensor, window: Window | None = None) -> Tensor:
        rows, columns = tile.shape[2:]
        window = window or Window(0, 0, rows, columns)
        brightness = luma(tile)
        down = (torch.arange(rows, device=tile.device) + window.top + 0.5) / window.height
        across = (torch.arange(columns, device=tile.device) + window.left + 0.5) / window.width
        level = (brightness * (self.LEVELS - 1) + 0.5) / self.LEVELS
        places = torch.stack(torch.broadcast_tensors(across, down[:, None], level), -1)
        equalised = F.grid_sample(
            context[:, None], 2 * places - 1, padding_mode="border", align_corners=False
        )
        return tile + (equalised[:, 0] - brightness)


CLASSICAL: dict[str, type[Network]] = {"dark-channel": DarkChannelPrior, "clahe": Clahe}
