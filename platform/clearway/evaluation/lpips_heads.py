"""LPIPS's published weights, whose format is so old that torch would have to unpickle it."""

import pickletools
from importlib import resources

import torch
from torch import Tensor

PICKLES = 5  # Three of a header, then the tensors' descriptions and the order of their data.


def published_heads() -> list[Tensor]:
    """A weight for each channel of each of VGG's five feature maps. Nothing in the file is run."""
    with resources.files("lpips").joinpath("weights/v0.1/vgg.pth").open("rb") as file:
        *_, described, order = (
            [word for _, word, _ in pickletools.genops(file) if isinstance(word, str)]
            for _ in range(PICKLES)
        )
        stored = {}
        for key in order:
            count = int.from_bytes(file.read(8), "little")
            stored[key] = torch.frombuffer(bytearray(file.read(4 * count)), dtype=torch.float32)
    return [stored[word].view(1, -1, 1, 1) for word in described if word in stored]
