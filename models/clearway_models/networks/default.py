"""Clearway's own network.

Haze and exposure vary slowly, so a context network judges them on a thumbnail, at a fixed cost.
A light detail network then fits a tone curve to each 4x4 cell and corrects texture and noise.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from clearway_models.networks.base import Network, Window
from clearway_models.networks.resizing import bilinear_weights, doubled

THUMBNAIL = 128
CELL = 4
CURVE = (3, 3, 3, 1)  # The tone curve: RGB log gain, pivot and offset, and a quadratic term.
MAX_LOG_GAIN = 3.0
FLAT_VARIANCE = 0.006**2  # Below this a thumbnail shows nothing to judge haze by.


class ResidualBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=1)
        self.second = nn.Conv2d(width, width, 3, padding=1)

    def forward(self, features: Tensor) -> Tensor:
        return self.second(F.relu(self.first(features), inplace=True)).add_(features)


def attention(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    if query.is_cpu and query.dtype == torch.bfloat16:  # The fused kernel is 3x slower here.
        return (query * query.shape[-1] ** -0.5 @ key.mT).softmax(-1) @ value
    return F.scaled_dot_product_attention(query, key, value)


class AttentionBlock(nn.Module):
    HEAD_WIDTH = 32

    def __init__(self, width: int) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.merge = nn.Linear(width, width)
        self.mix = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 3 * width), nn.GELU(), nn.Linear(3 * width, width)
        )

    def forward(self, tokens: Tensor) -> Tensor:
        heads = self.project(tokens).unflatten(2, (3, -1, self.HEAD_WIDTH)).permute(2, 0, 3, 1, 4)
        attended = attention(heads[0], heads[1], heads[2])
        tokens = tokens + self.merge(attended.transpose(1, 2).flatten(2))
        return tokens + self.mix(tokens)


class ContextNetwork(nn.Module):
    """A U-Net with self-attention at the bottom; its output is a quarter of the thumbnail."""

    def __init__(self, width: int, depth: int, outputs: int) -> None:
        super().__init__()
        self.encode = nn.Sequential(
            nn.Conv2d(9, 32, 4, stride=2, padding=1),
            nn.GELU(),
            nn.Conv2d(32, 64, 4, stride=2, padding=1),
            ResidualBlock(64),
        )
        self.down = nn.Sequential(nn.Conv2d(64, width, 2, stride=2), ResidualBlock(width))
        self.levels = nn.Sequential(nn.Linear(24, width), nn.GELU(), nn.Linear(width, width))
        self.attend = nn.Sequential(*(AttentionBlock(width) for _ in range(depth)))
        self.up = nn.Conv2d(width, 64, 1)
        self.decode = nn.Sequential(ResidualBlock(64), ResidualBlock(64))
        self.head = nn.Conv2d(64, outputs, 1)

    def forward(self, views: Tensor, levels: Tensor) -> Tensor:
        skip = self.encode(views)
        bottom = self.down(skip)
        tokens = self.attend(bottom.flatten(2).transpose(1, 2) + self.levels(levels)[:, None])
        bottom = self.up(tokens.transpose(1, 2).unflatten(2, bottom.shape[2:]))
        return self.head(self.decode(skip + doubled(bottom)))


def spread(context: Tensor, rows: int, columns: int, window: Window | None) -> Tensor:
    """The context, stretched bilinearly over the picture, at each cell of a tile."""
    if window is None:
        return F.interpolate(context, (rows, columns), mode="bilinear")

    def weights(count: int, start: int, extent: int, knots: int) -> Tensor:
        centres = start + CELL * (torch.arange(count, device=context.device) + 0.5)
        return bilinear_weights(centres / extent, knots)

    down = weights(rows, window.top, window.height, context.shape[2]).to(context)
    across = weights(columns, window.left, window.width, context.shape[3]).to(context)
    by_row = torch.einsum("yh,nchw->nywc", down, context)
    return (across @ by_row).permute(0, 3, 1, 2)


class DefaultNetwork(Network):
    multiple = CELL
    thumbnail = THUMBNAIL

    def __init__(
        self, width: int = 48, blocks: int = 2, context_width: int = 160, context_depth: int = 4
    ) -> None:
        super().__init__()
        self.halo = CELL * (2 * blocks + 2)
        self.survey = ContextNetwork(context_width, context_depth, 2 * width)
        self.edges = nn.Conv2d(3, width, 2 * CELL, stride=CELL, bias=False)
        self.colour = nn.Conv2d(3, width, 1)
        self.blocks = nn.Sequential(*(ResidualBlock(width) for _ in range(blocks)))
        self.curve = nn.Conv2d(width, sum(CURVE), 1)
        self.gate = nn.Conv2d(width, width, 1)
        self.texture = nn.Conv2d(width, 3 * CELL**2, 1, bias=False)
        for parameter in (*self.curve.parameters(), self.texture.weight):
            nn.init.zeros_(parameter)  # Training starts from the identity.

    def context(self, image: Tensor) -> Tensor:
        """Mean colour (3 channels), confidence (1), then a scale and a shift for each feature."""
        small = F.interpolate(image, (THUMBNAIL, THUMBNAIL), mode="bilinear", antialias=True)
        mean = small.mean((2, 3), keepdim=True)
        variances = (small - mean).square().mean((2, 3), keepdim=True)
        variance = variances.mean(1, keepdim=True)
        # Dense haze and darkness leave little contrast, so show it stretched as well.
        stretched = (small - mean) * (variance + 0.03**2).rsqrt()
        views = torch.cat([4 * small - 2, stretched, (small + 0.02).log() + 1], 1)
        # The darkest and brightest tones say most about haze and exposure, and are easily missed.
        extremes = [small.amin((2, 3), keepdim=True), small.amax((2, 3), keepdim=True)]
        levels = torch.cat([mean, (variances + 1e-6).sqrt(), *extremes], 1).flatten(1)
        levels = torch.cat([6 * levels - 3, (levels + 0.02).log() + 1], 1)
        if self.training:
            survey = self.survey(views, levels).to(image.dtype)
        else:  # Judging the mirror image too evens out errors, for a few per cent more work.
            both = self.survey(torch.cat([views, views.flip(3)]), torch.cat([levels, levels]))
            plain, mirrored = both.to(image.dtype).unflatten(0, (2, -1)).unbind()
            survey = (plain + mirrored.flip(3)) / 2
        whole = torch.cat([mean, variance / (variance + FLAT_VARIANCE)], 1)
        return torch.cat([whole.expand(-1, -1, *survey.shape[2:]), survey], 1)

    def restore(self, tile: Tensor, context: Tensor, window: Window | None = None) -> Tensor:
        mean, confidence = context[:, :3, :1, :1], context[:, 3:4, :1, :1]
        centred = tile - mean
        # Kernels that sum to zero: smooth sky gets no texture, so no grid can show in it.
        kernels = 8 * (self.edges.weight - self.edges.weight.mean((2, 3), keepdim=True))
        edges = F.conv2d(F.pad(centred, [CELL // 2] * 4, mode="replicate"), kernels, stride=CELL)
        scale, shift = (
            spread(half, edges.shape[2], edges.shape[3], window).to(edges.dtype)
            for half in context[:, 4:].chunk(2, 1)
        )
        local = self.colour(4 * F.avg_pool2d(centred, CELL)).add_(edges)
        features = self.blocks(torch.addcmul(shift, local, scale).add_(local))

        log_gain, pivot, offset, bend = self.curve(features).to(tile.dtype).split(CURVE, 1)
        # Removing haze stretches contrast about the airlight, so the gain has a pivot.
        gain = log_gain.clamp(max=MAX_LOG_GAIN).exp() - 1
        curve = torch.cat([gain, (offset - gain * pivot) / 4, bend], 1) * confidence
        curve = F.interpolate(curve, scale_factor=CELL, mode="bilinear")
        gain, offset, bend = curve.split([3, 3, 1], 1)
        texture = self.texture(self.gate(features) * edges).to(tile.dtype) * (confidence / 4)
        restored = torch.addcmul(offset, torch.addcmul(gain, bend, centred), centred)
        return restored.add_(tile).add_(F.pixel_shuffle(texture, CELL))
