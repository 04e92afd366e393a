"""LPIPS (Zhang et al. 2018) with its published VGG heads, in tiles so that memory stays flat."""

import warnings
from collections.abc import Iterator
from functools import cache
from itertools import product

import lpips
import torch
from torch import Tensor, nn

from clearway.evaluation.lpips_heads import published_heads
from clearway_models.errors import ClearwayError
from clearway_models.pretrained import pretrained_state

STRIDES = (1, 2, 4, 8, 16)  # Of the five feature maps that LPIPS compares.
HALO = 96  # Covers what the deepest of them sees, so tiles give the whole picture's score.


class Lpips:
    def __init__(self, device: torch.device, tile: int = 640) -> None:
        with warnings.catch_warnings(action="ignore"):  # It calls torchvision by an old keyword.
            self.model = lpips.LPIPS(net="vgg", pretrained=False, pnet_rand=True, verbose=False)
        for head, weight in zip(self.model.lins, published_heads(), strict=True):
            head.model[-1].load_state_dict({"weight": weight})
        # The package keeps VGG's layers in five slices, under their original numbers.
        layers = {
            n: layer for part in self.model.net.children() for n, layer in part.named_children()
        }
        backbone = nn.ModuleDict({"features": nn.ModuleDict(layers)})
        backbone.load_state_dict(pretrained_state("vgg16.tv_in1k", backbone))
        self.model.to(device)
        self.device, self.tile = device, tile

    @torch.inference_mode()
    def __call__(self, image: Tensor, truth: Tensor) -> Tensor:
        """The distance between two (1, 3, H, W) pictures in [0, 1]."""
        height, width = image.shape[-2:]
        if min(height, width) < STRIDES[-1]:
            raise ClearwayError(f"LPIPS needs {STRIDES[-1]} pixels a side, not {width}x{height}")
        image, truth = image.to(self.device), truth.to(self.device)
        total = image.new_zeros(())
        for (rows, kept_rows), (columns, kept_columns) in product(
            self._spans(height), self._spans(width)
        ):
            maps = self._distance_maps(image[..., rows, columns], truth[..., rows, columns])
            for stride, distances in zip(STRIDES, maps, strict=True):
                kept = distances[..., _scaled(kept_rows, stride), _scaled(kept_columns, stride)]
                total += kept.sum() / ((height // stride) * (width // stride))
        return total

    def _spans(self, length: int) -> Iterator[tuple[slice, slice]]:
        """Each tile's extent with its halo, and the part of that extent which counts."""
        step = self.tile if length > self.tile + 2 * HALO else self.tile + 2 * HALO
        for start in range(0, length, step):
            first = max(start - HALO, 0)
            yield slice(first, start + step + HALO), slice(start - first, start - first + step)

    def _distance_maps(self, image: Tensor, truth: Tensor) -> Iterator[Tensor]:
        ours, theirs = (self.model.net(self.model.scaling_layer(2 * x - 1)) for x in (image, truth))
        for head, one, other in zip(self.model.lins, ours, theirs, strict=True):
            yield head((lpips.normalize_tensor(one) - lpips.normalize_tensor(other)).square())


load_lpips = cache(Lpips)


def _scaled(span: slice, stride: int) -> slice:
    return slice(span.start // stride, span.stop // stride)
