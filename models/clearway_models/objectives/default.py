"""The objective of Clearway's own network, and of any network that needs only pairs."""

from typing import ClassVar

from torch import Tensor
from torch.nn import functional as F

from clearway_models.networks.base import Window
from clearway_models.objectives.base import Batch, Objective
from clearway_models.objectives.losses import (
    flat_loss,
    forgiving_overshoot,
    gradient_loss,
    log_error_loss,
)

ZOOM = 4


def magnify(images: Tensor) -> Tensor:
    """The middle of each image, at ZOOM times its size."""
    side = images.shape[2] // ZOOM
    start = (images.shape[2] - side) // 2
    middle = images[:, :, start : start + side, start : start + side]
    return F.interpolate(middle, scale_factor=ZOOM, mode="bilinear")


class DefaultObjective(Objective):
    WEIGHTS: ClassVar = {"l1": 1.0, "log_error": 0.04, "gradient": 0.5, "zoom": 0.5, "flat": 0.0}

    def forward(self, batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
        image, truth = batch["input"], batch["target"]
        context = self.network.context(image)
        restored = forgiving_overshoot(self.network.restore(image, context).float(), truth)
        terms = {
            "l1": F.l1_loss(restored, truth),
            "log_error": log_error_loss(restored, truth),
            "gradient": gradient_loss(restored, truth),
        }
        if self.weights["flat"]:
            terms["flat"] = flat_loss(restored, truth)
        if self.weights["zoom"]:
            terms["zoom"] = self._zoom_loss(image, context, restored.detach())
        return self.weighted(terms), terms

    def _zoom_loss(self, image: Tensor, context: Tensor, restored: Tensor) -> Tensor:
        """A picture restored large must match it restored small, though crops are all small."""
        count, size = max(1, len(image) // 4), image.shape[2]
        start = (size - size // ZOOM) // 2 * ZOOM
        window = Window(start, start, size * ZOOM, size * ZOOM)
        large = self.network.restore(magnify(image[:count]), context[:count], window)
        return F.l1_loss(large.float().clamp(0, 1), magnify(restored[:count].clamp(0, 1)))
