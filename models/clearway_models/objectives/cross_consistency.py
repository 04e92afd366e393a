"""The cross-consistency network's losses: the paper's two stages, and what pairs allow of them."""

from collections.abc import Mapping
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from clearway_models.errors import ClearwayError
from clearway_models.networks.base import Network
from clearway_models.networks.cross_consistency import CrossConsistencyNetwork, Trace
from clearway_models.objectives.base import Batch, Objective, Stage
from clearway_models.objectives.losses import exposure_loss, gradient_loss, pixel_loss
from clearway_models.simulation import settings

FINE_TUNING = 0.01  # The mappings' rate in stage II, over the fusion block's: 1e-5 against 1e-3.
WITHOUT_STAGE_ONE = 0.1  # The same, where they have not learnt alone first.


def dehazing_loss(image: Tensor, truth: Tensor) -> Tensor:
    return pixel_loss(image.float(), truth) + gradient_loss(image.float(), truth)


class PairsObjective(Objective):
    """Pairs have no halfway pictures, so all learns at once from the ends of the paths."""

    WEIGHTS: ClassVar[Mapping[str, float]] = {
        "second_step": 2.0,
        "invariance": 5.0,
        "fusion": 5.0,
        "exposure": 1.0,
    }
    SMALLEST_CROP = 32
    network: CrossConsistencyNetwork

    def __init__(self, network: Network, weights: Mapping[str, float]) -> None:
        if not isinstance(network, CrossConsistencyNetwork):
            raise ClearwayError("objective: 'cross-consistency' trains only its own network")
        super().__init__(network, weights)

    def stages(self) -> list[Stage]:
        return [self._joint(1.0, WITHOUT_STAGE_ONE)]

    def _joint(self, share: float, multiple: float) -> Stage:
        network = self.network
        learners: list[tuple[nn.Module, float]]
        learners = [(network.dehaze, multiple), (network.enhance, multiple)]
        if network.fusion is not None:
            learners.append((network.fusion, 1.0))
        return Stage(share, learners)

    def enter(self, stage: int) -> None:
        super().enter(stage)
        # In the joint stage a mapping meets its two kinds of input in separate calls. Batch
        # statistics would differ between them, and both from eval mode, so the old ones are kept.
        self.network.train(stage < len(self.stages()) - 1)

    def enhancement_loss(self, image: Tensor, truth: Tensor) -> Tensor:
        image = image.float()
        return pixel_loss(image, truth) + self.weights["exposure"] * exposure_loss(image)

    def forward(self, batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
        terms = self._results(self.network.trace(batch["input"]), batch["target"])
        return self.weighted(terms), terms

    def _results(self, trace: Trace, clear: Tensor) -> dict[str, Tensor]:
        one, other, fused = trace
        ends = (one, dehazing_loss), (other, self.enhancement_loss)
        second = [loss(path.result, clear) for path, loss in ends if path is not None]
        terms = {"second_step": torch.stack(second).sum()}
        if one is not None and other is not None:
            terms["invariance"] = F.l1_loss(one.result.float(), other.result.float())
        if self.network.fusion is not None:
            terms["fusion"] = dehazing_loss(fused, clear)
        return terms


class CrossConsistencyObjective(PairsObjective):
    """Each mapping alone, then the whole, with a truth for the middle of each path too."""

    WEIGHTS: ClassVar = {"first_step": 0.2, **PairsObjective.WEIGHTS}
    IMAGES = settings.IMAGES
    ON_PAIRS = "cross-consistency-pairs"

    def stages(self) -> list[Stage]:
        apart = Stage(0.5, [(self.network.dehaze, 1.0), (self.network.enhance, 1.0)])
        return [apart, self._joint(0.5, FINE_TUNING)]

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
        trace = self.network.trace(batch["low_hazy"])
        middles = (
            (trace.enhance_first, self.enhancement_loss, "hazy"),
            (trace.dehaze_first, dehazing_loss, "low"),
        )
        first = [
            loss(path.halfway, batch[name]) for path, loss, name in middles if path is not None
        ]
        terms = {"first_step": torch.stack(first).sum(), **self._results(trace, batch["clear"])}
        return self.weighted(terms), terms
