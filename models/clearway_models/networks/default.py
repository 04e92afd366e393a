"""Clearway's own network.

Haze and exposure vary slowly, so a context network judges them on a thumbnail, at a fixed cost.
A light detail network then fits a tone curve to each 4x4 cell and corrects texture and noise.
"""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from clearway_models.colour import lifted
from clearway_models.networks import metering
from clearway_models.networks.base import Network, Window
from clearway_models.networks.resizing import bilinear_weights, doubled, thumbnail

THUMBNAILS = {1: 128, 2: 96}  # By revision.
CELL = 4
CURVE = (3, 3, 3, 1)  # The tone curve: RGB log gain, pivot and offset, and a quadratic term.
MAX_LOG_GAIN = 3.0
MOST_LIFT = 6.0  # Of black, in multiples of its cell's brightness.


class ResidualBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=1)
        self.second = nn.Conv2d(width, width, 3, padding=1)

    def forward(self, features: Tensor) -> Tensor:
        return self.second(F.relu(self.first(features), inplace=True)).add_(features)


def attention(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    # The fused kernel is 3x slower in bf16 on a CPU, and exports to many more operators.
    if (query.is_cpu and query.dtype == torch.bfloat16) or torch.compiler.is_exporting():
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

    def __init__(self, width: int, depth: int, inputs: int, outputs: int) -> None:
        super().__init__()
        self.encode = nn.Sequential(
            nn.Conv2d(inputs, 32, 4, stride=2, padding=1),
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

    def forward(self, views: Tensor, levels: Tensor) -> tuple[Tensor, Tensor]:
        """A map over the picture, and a vector for the whole of it."""
        skip = self.encode(views)
        bottom = self.down(skip)
        tokens = self.attend(bottom.flatten(2).transpose(1, 2) + self.levels(levels)[:, None])
        bottom = self.up(tokens.transpose(1, 2).unflatten(2, bottom.shape[2:]))
        return self.head(self.decode(skip + doubled(bottom))), tokens.mean(1)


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


def _towards_grey(planes: Tensor, colourful: Tensor) -> Tensor:
    """`planes` are red's, then green's, then blue's. Where `colourful` is 0 they become alike."""
    red, green, blue = planes.chunk(3, 1)
    grey = (red + green + blue) * ((1 - colourful) / 3)
    return torch.cat([torch.addcmul(grey, each, colourful) for each in (red, green, blue)], 1)


class DefaultNetwork(Network):
    """Revision 2 meters past clipped pixels, sets the exposure first, and keeps grey grey."""

    multiple = CELL
    reducible = True

    def __init__(
        self,
        width: int = 48,
        blocks: int = 2,
        context_width: int = 160,
        context_depth: int = 4,
        revision: Literal[1, 2] = 1,
    ) -> None:
        super().__init__()
        self.revision, self.thumbnail = revision, THUMBNAILS[revision]
        self.halo = CELL * (2 * blocks + 2)
        views = metering.VIEWS[revision]
        self.survey = ContextNetwork(context_width, context_depth, views, 2 * width)
        self.edges = nn.Conv2d(3, width, 2 * CELL, stride=CELL, bias=False)
        self.colour = nn.Conv2d(3, width, 1)
        self.blocks = nn.Sequential(*(ResidualBlock(width) for _ in range(blocks)))
        self.curve = nn.Conv2d(width, sum(CURVE), 1)
        self.gate = nn.Conv2d(width, width, 1)
        self.texture = nn.Conv2d(width, 3 * CELL**2, 1, bias=False)
        silent = [*self.curve.parameters(), self.texture.weight]
        if revision > 1:
            self.verdict = nn.Sequential(nn.LayerNorm(context_width), nn.Linear(context_width, 2))
            silent += self.verdict[1].parameters()
        for parameter in silent:
            nn.init.zeros_(parameter)  # Training starts from the identity.

    def _surveyed(self, reading: metering.Reading) -> tuple[Tensor, Tensor]:
        views, levels = reading.views, reading.levels
        if self.training:
            survey, summary = self.survey(views, levels)
            return survey.to(views.dtype), summary
        # Judging the mirror image too evens out errors, for a few per cent more work.
        both = self.survey(torch.cat([views, views.flip(3)]), torch.cat([levels, levels]))
        survey, summary = (each.to(views.dtype).unflatten(0, (2, -1)) for each in both)
        return (survey[0] + survey[1].flip(3)) / 2, summary.mean(0)

    def context(self, image: Tensor) -> Tensor:
        """What holds for the whole picture, then a scale and a shift for each feature.

        The first is mean colour (3 channels) and confidence (1), and from revision 2 the log of
        the exposure's gain (1) and how far colours may change (1).
        """
        small = thumbnail(image, THUMBNAILS[self.revision])
        reading = metering.read(small, self.revision)
        survey, summary = self._surveyed(reading)
        whole = [reading.mean, reading.confidence]
        if self.revision > 1:
            needed, dark = self.verdict(summary).to(image.dtype)[..., None, None].split(1, 1)
            confidence = reading.confidence * torch.sigmoid(2 * needed + 3)
            log_gain = confidence * dark * reading.shortfall
            mean = lifted(reading.mean, log_gain.exp())
            whole = [mean, confidence, log_gain, metering.colourfulness(small)]
        return torch.cat([torch.cat(whole, 1).expand(-1, -1, *survey.shape[2:]), survey], 1)

    def exposed(self, image: Tensor, context: Tensor) -> Tensor:
        return lifted(image, context[:, 4:5, :1, :1].exp()) if self.revision > 1 else image

    def restore(self, tile: Tensor, context: Tensor, window: Window | None = None) -> Tensor:
        whole, survey = context[:, :, :1, :1], context[:, -2 * self.edges.out_channels :]
        mean, confidence = whole[:, :3], whole[:, 3:4]
        tile = self.exposed(tile, context)
        centred = tile - mean
        seen = centred.detach()  # The exposure learns from the result; this path would be slow.
        # Kernels that sum to zero: smooth sky gets no texture, so no grid can show in it.
        kernels = 8 * (self.edges.weight - self.edges.weight.mean((2, 3), keepdim=True))
        edges = F.conv2d(F.pad(seen, [CELL // 2] * 4, mode="replicate"), kernels, stride=CELL)
        scale, shift = (
            spread(half, edges.shape[2], edges.shape[3], window).to(edges.dtype)
            for half in survey.chunk(2, 1)
        )
        cells = F.avg_pool2d(seen, CELL)
        local = self.colour(4 * cells).add_(edges)
        features = self.blocks(torch.addcmul(shift, local, scale).add_(local))

        log_gain, pivot, offset, bend = self.curve(features).to(tile.dtype).split(CURVE, 1)
        # Removing haze stretches contrast about the airlight, so the gain has a pivot.
        gain = log_gain.clamp(max=MAX_LOG_GAIN).exp() - 1
        offset = (offset - gain * pivot) / 4
        # Scaling and greying the filter's weights costs far less than doing so to its output.
        mix = self.texture.weight[None, ..., 0] * (confidence / 4)
        if self.revision > 1:
            colourful = whole[:, 5:6]
            gain, offset, mix = (_towards_grey(each, colourful) for each in (gain, offset, mix))
            # A cell with no light at all is a bar or a mask, so its black must not be raised.
            black = offset + (bend * mean - gain) * mean
            offset = offset - (black - MOST_LIFT * (cells + mean).mean(1, keepdim=True)).relu()
        gated = (self.gate(features) * edges).permute(0, 2, 3, 1)
        texture = (gated.flatten(1, 2) @ mix[..., 0].mT).to(tile.dtype)
        texture = texture.unflatten(1, gated.shape[1:3]).permute(0, 3, 1, 2)
        curve = torch.cat([gain, offset, bend], 1) * confidence
        curve = F.interpolate(curve, scale_factor=CELL, mode="bilinear")
        gain, offset, bend = curve.split([3, 3, 1], 1)
        restored = torch.addcmul(offset, torch.addcmul(gain, bend, centred), centred)
        return restored.add_(tile).add_(F.pixel_shuffle(texture, CELL))
