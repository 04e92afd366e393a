"""The cross-consistency network with its decoder taken literally, as a peer to time against."""

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from clearway_models.networks.cross_consistency import (
    ChannelSpatialAttention,
    CrossConsistencyNetwork,
    Gates,
    Mapping,
)


class FullWidthMapping(Mapping):
    """Resizes all 1,024 encoder channels to the picture before it attends to and narrows them."""

    mean: Tensor
    std: Tensor

    def __init__(self) -> None:
        super().__init__(stages=4)
        width = sum(cast(nn.Conv2d, layer).in_channels for layer in self.narrow)
        self.attention = ChannelSpatialAttention(width)
        self.decoder[0] = nn.Conv2d(width, 16, 1)

    def forward(self, image: Tensor, gates: Gates | None = None) -> Tensor:
        stages = self.encoder((image - self.mean) / self.std)
        features = torch.cat(
            [F.interpolate(s, image.shape[2:], mode="bilinear") for s in stages], 1
        )
        return image + self.decoder(self.attention(features, gates or Gates()))


class FullWidth(CrossConsistencyNetwork):
    def __init__(self) -> None:
        super().__init__()
        self.dehaze, self.enhance = FullWidthMapping(), FullWidthMapping()
