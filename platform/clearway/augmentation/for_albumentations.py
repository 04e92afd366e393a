"""The simulation as an Albumentations transform. Clearway does not install Albumentations."""

from __future__ import annotations

import os
from typing import Any

import numpy as np
from torch.utils.data import get_worker_info

from clearway.augmentation.depth import only_one
from clearway.augmentation.simulator import Simulator
from clearway.runtime.records import seed_of
from clearway_models.errors import ClearwayError

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # Or importing it asks PyPI for its latest version.

from albumentations import ImageOnlyTransform


class AlbumentationsWeather(ImageOnlyTransform):
    """`simulator` may be a simulator's arguments, which is how a saved pipeline holds it."""

    def __init__(
        self,
        simulator: Simulator | dict[str, Any],
        p: float = 0.5,
        depth: str | None = None,
        disparity: str | None = None,
    ) -> None:
        super().__init__(p=p)
        self.simulator = Simulator(**simulator) if isinstance(simulator, dict) else simulator
        self.depth, self.disparity = depth, disparity
        self.kind, self.key = only_one(depth, disparity)

    def _draw(self) -> int:
        """32 bits. Each worker of each epoch starts with a copy of the pipeline's generator."""
        worker = get_worker_info()
        return seed_of(self.py_random.getrandbits(64), worker and worker.seed)

    def should_apply(self, force_apply: bool = False) -> bool:
        return self.p > 0 and (force_apply or self._draw() < self.p * 2**32)

    def get_params(self) -> dict[str, Any]:
        return {"seed": self._draw()}

    def apply_with_params(self, params: dict[str, Any], *args: Any, **data: Any) -> dict[str, Any]:
        # The map is no parameter: a replay must take the new picture's.
        if self.key is not None and data.get(self.key) is None:
            raise ClearwayError(f"{self.kind}: the sample has no '{self.key}'")
        maps = {} if self.key is None else {self.kind: data[self.key]}
        return super().apply_with_params({**params, "maps": maps}, *args, **data)

    def apply(self, img: np.ndarray, seed: int, maps: dict[str, Any], **_: Any) -> np.ndarray:
        return self.simulator(img, seed=seed, **maps)

    def get_transform_init_args(self) -> dict[str, Any]:
        keys = {"depth": self.depth, "disparity": self.disparity}
        return {"simulator": self.simulator.arguments, **keys}
