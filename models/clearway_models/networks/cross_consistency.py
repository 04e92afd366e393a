"""The cross-consistency network: dehaze and enhance in both orders, then fuse the two results."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from clearway_models.networks.base import Network, Window
from clearway_models.networks.resizing import bilinear_weights
from clearway_models.pretrained import pretrained_state

NARROW = 8  # Channels kept from each encoder stage, and from the full-resolution stem.
ENCODER, STAGE_WIDTHS = "resnet18.tv_in1k", (64, 128, 256, 512)
Variant = Literal["full", "no-fusion", "dehaze-first", "enhance-first"]


class Gates:
    """The channel gates of one pass, which are all that depends on the whole picture.

    They are computed and recorded in order, or replayed from a record for a tile.
    """

    def __init__(self, record: Tensor | None = None) -> None:
        self.record = record
        self.used: list[Tensor] = []

    def next(self, features: Tensor, compute: Callable[[Tensor], Tensor]) -> Tensor:
        if self.record is None:
            self.used.append(compute(features))
        else:
            start = sum(gate.shape[1] for gate in self.used)
            self.used.append(self.record[:, start : start + features.shape[1]])
        return self.used[-1]


def bottleneck(width: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(width, width // 2, 1), nn.LeakyReLU(0.1), nn.Conv2d(width // 2, width, 1)
    )


def enlarged(features: Tensor, height: int, width: int) -> Tensor:
    if not features.requires_grad:
        return F.interpolate(features, (height, width), mode="bilinear")

    # The same result. Interpolation's own gradient has a thousand threads add to each value.
    def weights(size: int, knots: int) -> Tensor:
        centres = (torch.arange(size, device=features.device) + 0.5) / size
        return bilinear_weights(centres, knots).to(features.dtype)

    across = weights(width, features.shape[3]) @ features.permute(0, 2, 3, 1)
    down = weights(height, features.shape[2]) @ across.flatten(2)
    return down.unflatten(2, (width, -1)).permute(0, 3, 1, 2)


def largest(values: Tensor, dim: int) -> Tensor:
    """`amax` is quicker alone, but its gradient searches all the values again."""
    return values.max(dim).values if values.requires_grad else values.amax(dim)


class ChannelSpatialAttention(nn.Module):
    """CBAM."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.channel = bottleneck(width)
        self.spatial = nn.Conv2d(2, 1, 7, padding=3)

    def _channel_gate(self, pixels: Tensor) -> Tensor:
        mean, peak = (each[..., None, None] for each in (pixels.mean(1), largest(pixels, 1)))
        return (self.channel(mean) + self.channel(peak)).sigmoid()

    def forward(self, features: Tensor, gates: Gates) -> Tensor:
        # A reduction's gradient is laid out in index order, so index as the memory lies.
        size, pixels = features.shape[2:], features.permute(0, 2, 3, 1).flatten(1, 2)
        gate = gates.next(features, lambda _: self._channel_gate(pixels))
        pixels = pixels * gate.flatten(1)[:, None]
        summary = torch.stack([pixels.mean(2), largest(pixels, 2)], 2)
        weights = self.spatial(summary.unflatten(1, size).permute(0, 3, 1, 2)).sigmoid()
        return (pixels * weights.flatten(1)[..., None]).unflatten(1, size).permute(0, 3, 1, 2)


class Mapping(nn.Module):
    """A ResNet-18 encoder and an attention-guided decoder: the shape of both D and E."""

    encoder: Any
    mean: Tensor
    std: Tensor

    def __init__(self, stages: int) -> None:
        import timm  # Takes seconds, and the other networks do not need it.

        super().__init__()
        self.encoder = timm.create_model(
            ENCODER,
            features_only=True,
            out_indices=range(stages + 1),
            layers=(2,) * stages,
            channels=STAGE_WIDTHS[:stages],
        )
        self.narrow = nn.ModuleList(
            nn.Conv2d(width, NARROW, 1) for width in self.encoder.feature_info.channels()
        )
        self.stem = nn.Conv2d(3, NARROW, 3, padding=1)
        width = NARROW * (len(self.narrow) + 1)
        self.attention = ChannelSpatialAttention(width)
        self.decoder = nn.Sequential(
            nn.Conv2d(width, 16, 1), nn.LeakyReLU(0.1, inplace=True), nn.Conv2d(16, 3, 3, padding=1)
        )
        for name in ("mean", "std"):
            values = torch.tensor(self.encoder.pretrained_cfg[name]).view(1, 3, 1, 1)
            self.register_buffer(name, values, persistent=False)

    def forward(self, image: Tensor, gates: Gates | None = None) -> Tensor:
        normalised = (image - self.mean) / self.std
        # A 1x1 convolution commutes with resizing, so narrowing first saves 1,024 full-size maps.
        levels = [
            enlarged(narrow(stage), *image.shape[2:])
            for narrow, stage in zip(self.narrow, self.encoder(normalised), strict=True)
        ]
        features = torch.cat([self.stem(normalised), *levels], 1)
        return image + self.decoder(self.attention(features, gates or Gates()))


class FusionBlock(nn.Module):
    """CABF. It starts near the mean of its two inputs, which keeps its output ReLU alive."""

    def __init__(self, width: int = 16) -> None:
        super().__init__()
        self.stack = nn.Sequential(
            nn.Conv2d(6, width, 3, padding=1),
            nn.ReLU(inplace=True),
            nn.Conv2d(width, width, 3, padding=1),
            nn.ReLU(inplace=True),
            nn.Conv2d(width, 6, 3, padding=1),
        )
        self.excite = bottleneck(6)
        self.output = nn.Conv2d(6, 3, 3, padding=1)
        with torch.no_grad():
            for parameter in (*self.stack[-1].parameters(), *self.output.parameters()):
                parameter.mul_(0.01)
            self.output.weight[:, :, 1, 1] += torch.eye(3).repeat(1, 2) / 2

    def _gate(self, features: Tensor) -> Tensor:
        return self.excite(features.mean((2, 3), keepdim=True)).sigmoid()

    def forward(self, first: Tensor, second: Tensor, gates: Gates) -> Tensor:
        both = torch.cat([first, second], 1)
        features = self.stack(both)
        return F.relu(self.output(both + features * gates.next(features, self._gate)))


class Path(NamedTuple):
    halfway: Tensor
    result: Tensor


class Trace(NamedTuple):
    enhance_first: Path | None
    dehaze_first: Path | None
    restored: Tensor


class CrossConsistencyNetwork(Network):
    multiple = 32
    halo = 160

    def __init__(
        self, variant: Variant = "full", pretrained: bool = True, stages: Literal[3, 4] = 4
    ) -> None:
        super().__init__()
        self.variant, self.pretrained = variant, pretrained
        self.dehaze, self.enhance = Mapping(stages), Mapping(stages)
        self.fusion = FusionBlock() if variant == "full" else None

    def load_pretrained(self) -> None:
        if self.pretrained:
            for mapping in (self.dehaze, self.enhance):
                mapping.encoder.load_state_dict(pretrained_state(ENCODER, mapping.encoder))

    def trace(self, image: Tensor, gates: Gates | None = None) -> Trace:
        """Every picture on the way to the result."""
        gates = gates or Gates()

        def follow(first: Mapping, second: Mapping) -> Path:
            halfway = first(image, gates)
            return Path(halfway, second(halfway, gates))

        if self.variant == "enhance-first":
            path = follow(self.enhance, self.dehaze)
            return Trace(path, None, path.result)
        if self.variant == "dehaze-first":
            path = follow(self.dehaze, self.enhance)
            return Trace(None, path, path.result)
        one, other = follow(self.enhance, self.dehaze), follow(self.dehaze, self.enhance)
        if self.fusion is None:
            return Trace(one, other, (one.result + other.result) / 2)
        return Trace(one, other, self.fusion(one.result, other.result, gates))

    def context(self, image: Tensor) -> Tensor:
        gates = Gates()
        self.trace(image, gates)
        return torch.cat(gates.used, 1)

    def restore(self, tile: Tensor, context: Tensor, window: Window | None = None) -> Tensor:
        return self.trace(tile, Gates(context)).restored

    def forward(self, image: Tensor) -> Tensor:
        return self.trace(image).restored
