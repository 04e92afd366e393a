"""DADFNet's five loss terms and its discriminator."""

from collections.abc import Mapping
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn import functional as F

from clearway_models.networks.base import Network
from clearway_models.networks.dadfnet import DADFNet, conv
from clearway_models.objectives.base import Batch, Objective, Stage
from clearway_models.objectives.losses import PerceptualLoss, frequency_targets, ms_ssim_loss


def normalised(layer: nn.Conv2d, slope: float = 0.2) -> nn.Sequential:
    # It only ever runs on training batches, so it keeps no running statistics.
    norm = nn.BatchNorm2d(layer.out_channels, track_running_stats=False)
    return nn.Sequential(layer, norm, nn.LeakyReLU(slope))


class Discriminator(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encode = nn.Sequential(
            conv(3, 16),
            nn.LeakyReLU(0.2),
            normalised(conv(16, 16, stride=2)),
            normalised(conv(16, 32)),
            normalised(conv(32, 32, stride=2)),
            normalised(conv(32, 64)),
        )
        self.scales = nn.ModuleList(
            normalised(conv(64, 64, dilation=rate), 0.01) for rate in (3, 5, 7)
        )
        self.judge = nn.Sequential(
            normalised(conv(256, 64)),
            nn.AdaptiveAvgPool2d(1),
            nn.Conv2d(64, 64, 1),
            nn.LeakyReLU(0.2),
            nn.Conv2d(64, 1, 1),
        )

    def forward(self, image: Tensor) -> Tensor:
        """The mean confidence that the images are real."""
        features = self.encode(image)
        features = torch.cat([features, *(scale(features) for scale in self.scales)], 1)
        summary = self.judge[0](features).float()
        # Real and fake pull nearly equally on the last layers, and bf16 rounds the difference away.
        with torch.autocast(image.device.type, enabled=False):
            return self.judge[1:](summary).sigmoid().mean()


class DADFNetObjective(Objective):
    WEIGHTS: ClassVar = {
        "smooth_l1": 1.0,
        "frequency": 0.5,
        "ms_ssim": 0.5,
        "perceptual": 0.01,
        "adversarial": 0.0005,
    }
    SMALLEST_CROP = 36

    def __init__(self, network: Network, weights: Mapping[str, float]) -> None:
        super().__init__(network, weights)
        self.discriminator = Discriminator() if self.weights["adversarial"] else None
        self.perceptual = PerceptualLoss() if self.weights["perceptual"] else None

    def stages(self) -> list[Stage]:
        learners = (self.network, self.discriminator)
        return [Stage(1.0, [(module, 1.0) for module in learners if module is not None])]

    def load_pretrained(self) -> None:
        if self.perceptual is not None:
            self.perceptual.load_pretrained()

    def forward(self, batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
        image, truth = batch["input"], batch["target"]
        if isinstance(self.network, DADFNet):
            restored, bands = self.network.with_frequencies(image)
        else:
            restored, bands = self.network(image), []
        restored = restored.float()
        terms = {
            "smooth_l1": F.smooth_l1_loss(restored, truth),
            "ms_ssim": ms_ssim_loss(restored, truth),
        }
        if bands:
            low, high = map(F.smooth_l1_loss, (b.float() for b in bands), frequency_targets(truth))
            terms["frequency"] = low + high
        if self.perceptual is not None:
            terms["perceptual"] = self.perceptual(restored, truth)
        if self.discriminator is None:
            return self.weighted(terms), terms

        # Each side sees the other as a constant, so one backward pass trains both.
        fixed = {name: value.detach() for name, value in self.discriminator.named_parameters()}
        terms["adversarial"] = 1 - functional_call(self.discriminator, fixed, (restored,))
        judging = 1 - self.discriminator(truth) + self.discriminator(restored.detach())
        return self.weighted(terms) + judging, {**terms, "discriminator": judging}
