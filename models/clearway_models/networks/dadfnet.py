"""DADFNet: dual attention, then a U-Net guided by low- and high-frequency branches."""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from clearway_models.networks.base import Network, Window
from clearway_models.networks.resizing import convolve_doubled, doubled


def conv(inputs: int, outputs: int, stride: int = 1, dilation: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, stride, padding=dilation, dilation=dilation)


def leaky(features: Tensor) -> Tensor:
    return F.leaky_relu(features, 0.01, inplace=True)


def chain(*widths: int, stride: int = 1) -> nn.Sequential:
    """Activated convolutions through `widths`; the first takes the stride."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [conv(inputs, outputs, 1 if layers else stride), nn.LeakyReLU(0.01, inplace=True)]
    return nn.Sequential(*layers)


def rise(block: Any, features: Tensor) -> Tensor:
    """`block`, a chain of one convolution, at twice the size."""
    # On small crops the rim costs more than is saved, and ONNX has no cheap way to write it.
    if block.training or torch.compiler.is_exporting():
        return block(doubled(features))
    return leaky(convolve_doubled(block[0], features))


def channel_mean(layer: Any, features: Tensor) -> Tensor:
    """The channel mean of a convolution is the convolution by its mean kernel: 1/16 of the work."""
    kernel, bias = layer.weight.mean(0, keepdim=True), layer.bias.mean(0, keepdim=True)
    return F.conv2d(features, kernel, bias, padding=layer.padding, dilation=layer.dilation)


class DualAttention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.colour_stem = chain(3, 16, 16)
        self.colour_gate = nn.Conv2d(16, 3, 1)
        self.pixel_stem = chain(3, 16, 16)
        self.scales = nn.ModuleList(conv(16, 16, dilation=rate) for rate in (3, 5, 7))
        self.pixel_gate = conv(4, 1)

    def colour_weights(self, image: Tensor) -> Tensor:
        return self.colour_gate(self.colour_stem(image).mean((2, 3), keepdim=True)).sigmoid()

    def forward(self, image: Tensor, colour_weights: Tensor) -> Tensor:
        weighted = image * colour_weights
        stem = self.pixel_stem(weighted)
        maps = [channel_mean(scale, stem) for scale in self.scales]
        gate = self.pixel_gate(torch.cat([*maps, stem.mean(1, keepdim=True)], 1))
        return weighted * gate.sigmoid()


class LowFrequencyBranch(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList(conv(64, 64, dilation=rate) for rate in (1, 2, 1, 4, 1, 2, 1))

    def forward(self, features: Tensor) -> Tensor:
        running = features
        for plain, dilated in zip(self.layers[0:4:2], self.layers[1:4:2], strict=True):
            near = leaky(plain(running))
            running = near + leaky(dilated(near))
        running = leaky(self.layers[5](leaky(self.layers[4](running))))
        return leaky(self.layers[6](running) + features)


class HighFrequencyBranch(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.entry = chain(64, 64, 64)
        self.dense = nn.ModuleList(chain(64, 64) for _ in range(3))
        self.exit = chain(64, 64, 64)

    def forward(self, features: Tensor) -> Tensor:
        total = self.entry(features)
        for layer in self.dense:
            total = total + layer(total)
        return self.exit(total)


class DADFNet(Network):
    multiple = 4
    halo = 88

    def __init__(self, attention: bool = True, frequency_heads: bool = True) -> None:
        super().__init__()
        self.attention = DualAttention() if attention else None
        self.encode_full = chain(3, 16, 16)
        self.encode_half = chain(16, 32, 32, 32, stride=2)
        self.shortcut = chain(16, 32, stride=2)
        self.encode_quarter = chain(32, 64, stride=2)
        self.trunk = chain(*[64] * 6)
        self.low = LowFrequencyBranch()
        self.high = HighFrequencyBranch()
        self.heads = nn.ModuleList(chain(64, 3) for _ in range(2 if frequency_heads else 0))
        self.up_half = chain(192, 32)
        self.decode_half = chain(32, 32, 32)
        self.up_full = chain(32, 16)
        self.decode_full = chain(16, 16, 16, 3)
        self._start_near_identity()

    @torch.no_grad()
    def _start_near_identity(self) -> None:
        """Three channels carry the picture through. At random, it fades within a few layers."""
        self.up_full.get_parameter("0.weight")[:3] *= 0.1
        for layer in (*self.encode_full, *self.decode_full):
            if isinstance(layer, nn.Conv2d):
                layer.weight[:3] *= 0.1
                layer.weight[:3, :3, 1, 1] += torch.eye(3)
                layer.get_parameter("bias")[:3] = 0

    def context(self, image: Tensor) -> Tensor:
        if self.attention is None:
            return super().context(image)
        return self.attention.colour_weights(image)

    def restore(self, tile: Tensor, context: Tensor, window: Window | None = None) -> Tensor:
        return self._run(tile, context)[0]

    def with_frequencies(self, image: Tensor) -> tuple[Tensor, list[Tensor]]:
        """The result, and the heads' low- and high-frequency pictures at quarter size."""
        restored, *branches = self._run(image, self.context(image))
        return restored, [head(each) for head, each in zip(self.heads, branches, strict=False)]

    def _run(self, image: Tensor, context: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        if self.attention is not None:
            image = image + self.attention(image, context)
        full = self.encode_full(image)
        half = self.encode_half(full)
        quarter = self.encode_quarter(half + self.shortcut(full))
        low, high = self.low(quarter), self.high(quarter)
        up = rise(self.up_half, torch.cat([self.trunk(quarter), low, high], 1))
        up = self.decode_half(up + half) + up
        return self.decode_full(rise(self.up_full, up) + full), low, high
