"""The two stages of the cross-consistency network: each mapping alone, then the whole."""

from collections.abc import Mapping
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from clearway_models.errors import ClearwayError
from clearway_models.networks.base import Network
from clearway_models.networks.cross_consistency import CrossConsistencyNetwork
from clearway_models.objectives.base import Batch, Objective, Stage
from clearway_models.objectives.losses import exposure_loss, gradient_loss, pixel_loss
from clearway_models.simulation import settings

FINE_TUNING = 0.01  # The mappings' rate in stage II, over the fusion block's: 1e-5 against 1e-3.


def dehazing_loss(image: Tensor, truth: Tensor) -> Tensor:
    return pixel_loss(image.float(), truth) + gradient_loss(image.float(), truth)


class CrossConsistencyObjective(Objective):
    WEIGHTS: ClassVar = {
        "first_step": 0.2,
        "second_step": 2.0,
        "invariance": 5.0,
        "fusion": 5.0,
        "exposure": 1.0,
    }
    IMAGES = settings.IMAGES
    SMALLEST_CROP = 32
    network: CrossConsistencyNetwork

    def __init__(self, network: Network, weights: Mapping[str, float]) -> None:
        if not isinstance(network, CrossConsistencyNetwork):
            raise ClearwayError("objective: 'cross-consistency' trains only its own network")
        super().__init__(network, weights)

    def stages(self) -> list[Stage]:
        mappings = (self.network.dehaze, self.network.enhance)
        joint: list[tuple[nn.Module, float]] = [(each, FINE_TUNING) for each in mappings]
        if self.network.fusion is not None:
            joint.append((self.network.fusion, 1.0))
        return [Stage(0.5, [(each, 1.0) for each in mappings]), Stage(0.5, joint)]

    def enter(self, stage: int) -> None:
        super().enter(stage)
        # In stage II a mapping meets its two kinds of input in separate calls. Batch statistics
        # would differ between them, and both from eval mode, so stage I's are kept.
        self.network.train(stage == 0)

    def enhancement_loss(self, image: Tensor, truth: Tensor) -> Tensor:
        image = image.float()
        return pixel_loss(image, truth) + self.weights["exposure"] * exposure_loss(image)

    def forward(self, batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
        return self._apart(batch) if self.stage == 0 else self._together(batch)

    def _apart(self, batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
        # Both kinds of input share a batch, so batch norm learns the statistics of their mixture.
        def both(*names: str) -> Tensor:
            return torch.cat([batch[name] for name in names])

        dehazed = self.network.dehaze(both("low_hazy", "hazy"))
        enhanced = self.network.enhance(both("low_hazy", "low"))
        dehazing = dehazing_loss(dehazed, both("low", "clear"))
        enhancement = self.enhancement_loss(enhanced, both("hazy", "clear"))
        return dehazing + enhancement, {"dehazing": dehazing, "enhancement": enhancement}

    def _together(self, batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
        one, other, fused = self.network.trace(batch["low_hazy"])
        first, second = [], []
        if one is not None:
            first.append(self.enhancement_loss(one.halfway, batch["hazy"]))
            second.append(dehazing_loss(one.result, batch["clear"]))
        if other is not None:
            first.append(dehazing_loss(other.halfway, batch["low"]))
            second.append(self.enhancement_loss(other.result, batch["clear"]))
        terms = {"first_step": torch.stack(first).sum(), "second_step": torch.stack(second).sum()}
        if one is not None and other is not None:
            terms["invariance"] = F.l1_loss(one.result.float(), other.result.float())
        if self.network.fusion is not None:
            terms["fusion"] = dehazing_loss(fused, batch["clear"])
        return self.weighted(terms), terms
