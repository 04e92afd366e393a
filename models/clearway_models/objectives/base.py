"""What the training loop needs to know about an objective."""

from collections.abc import Mapping
from typing import ClassVar, NamedTuple

from torch import Tensor, nn

from clearway_models.networks.base import Network

Batch = Mapping[str, Tensor]


class Stage(NamedTuple):
    share: float  # Of the run's steps.
    learners: list[tuple[nn.Module, float]]  # What learns, and at what multiple of the rate.


class Objective(nn.Module):
    """A network with its losses. `forward` gives the total to minimise and its unweighted terms."""

    # The weight of each loss term, with the default value.
    WEIGHTS: ClassVar[Mapping[str, float]] = {}
    # A batch's images. `input` and `target` can be any two of a sample's four, or a real pair.
    IMAGES: ClassVar[tuple[str, ...]] = ("input", "target")
    ON_PAIRS: str | None = None  # The objective that stands in for it where there are only pairs.
    SMALLEST_CROP = 16
    TILED = False  # Whether a batch is cut by `cut_tiles`, from stored pairs.

    def __init__(self, network: Network, weights: Mapping[str, float]) -> None:
        super().__init__()
        self.network = network
        self.weights = {**self.WEIGHTS, **weights}
        self.stage = 0

    def stages(self) -> list[Stage]:
        return [Stage(1.0, [(self.network, 1.0)])]

    def enter(self, stage: int) -> None:
        self.stage = stage
        self.train()

    def load_pretrained(self) -> None:
        """Fetch the fixed weights that the losses use."""

    def weighted(self, terms: Mapping[str, Tensor]) -> Tensor:
        first, *rest = (self.weights[name] * term for name, term in terms.items())
        return sum(rest, first)

    def forward(self, batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
        raise NotImplementedError
