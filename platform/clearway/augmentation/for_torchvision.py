"""The simulation as a torchvision v2 transform."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import torch
from PIL import Image
from torchvision import tv_tensors
from torchvision.transforms import v2

from clearway.augmentation.depth import only_one
from clearway_models.errors import ClearwayError

if TYPE_CHECKING:
    from clearway.augmentation.simulator import Simulator


def _values_under(key: str, sample: Any) -> Iterator[Any]:
    if isinstance(sample, Mapping):
        if key in sample:
            yield sample[key]
        sample = list(sample.values())
    if isinstance(sample, list | tuple):
        for part in sample:
            yield from _values_under(key, part)


def _is_picture(part: Any) -> bool:
    annotation = isinstance(part, tv_tensors.TVTensor)
    return not annotation or isinstance(part, tv_tensors.Image | tv_tensors.Video)


class _OneDraw(v2.Transform):
    """torchvision finds a sample's pictures, and they all get the same weather."""

    def __init__(self, simulator: Simulator, seed: int, kind: str, values: Any) -> None:
        super().__init__()
        self.simulator, self.seed, self.kind, self.values = simulator, seed, kind, values

    def make_params(self, flat_inputs: list[Any]) -> dict[str, Any]:
        if not any(_is_picture(part) and part is not self.values for part in flat_inputs):
            raise ClearwayError("the sample has no PIL image or tv_tensors.Image; use v2.ToImage()")
        return {self.kind: self.values}

    def transform(self, inpt: torch.Tensor | Image.Image, params: dict[str, Any]) -> Any:
        if not _is_picture(inpt) or inpt is self.values:
            return inpt
        if not isinstance(inpt, tv_tensors.Video):
            return self.simulator(inpt, seed=self.seed, **params)
        clips = range(self.seed, self.seed + inpt.shape[:-4].numel())
        seeds = [seed for seed in clips for _ in range(inpt.shape[-4])]
        return self.simulator(inpt, seed=seeds, **params)


class TorchvisionWeather(v2.Transform):
    """It draws from torch's generator, which a DataLoader seeds for each worker and epoch."""

    def __init__(
        self, simulator: Simulator, p: float, depth: str | None, disparity: str | None
    ) -> None:
        super().__init__()
        self.simulator, self.p = simulator, p
        self.kind, self.key = only_one(depth, disparity)

    def extra_repr(self) -> str:
        return f"{self.simulator}, p={self.p}" + (f", {self.kind}={self.key!r}" if self.key else "")

    def forward(self, *inputs: Any) -> Any:
        found = [None] if self.key is None else list(_values_under(self.key, inputs))
        if len(found) != 1:
            raise ClearwayError(
                f"{self.kind}: the sample has {len(found)} keys '{self.key}', not 1"
            )
        if torch.rand((), device="cpu") >= self.p:
            return inputs if len(inputs) > 1 else inputs[0]
        seed = int(torch.randint(2**62, (), device="cpu"))
        return _OneDraw(self.simulator, seed, self.kind, found[0])(*inputs)
