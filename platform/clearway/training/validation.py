"""Scores a network on held-out pairs, restoring them as a user would."""

from collections.abc import Sequence

import numpy as np
import torch

from clearway.datasets.samples import as_batch
from clearway.datasets.shards import Planes
from clearway.media.sheets import picture_grid
from clearway.restoration.restorer import Restorer
from clearway.training.checkpoints import Record
from clearway_models import metrics
from clearway_models.networks.base import Network

PICTURED = 4


class Validator:
    def __init__(self, pairs: Sequence[Planes], device: torch.device) -> None:
        self.pairs, self.device = pairs, device
        self.untouched = self._scores([pair["input"] for pair in pairs], "validation/input_")

    def _scores(self, pictures: Sequence[np.ndarray], prefix: str) -> Record:
        scores = []
        for picture, pair in zip(pictures, self.pairs, strict=True):
            image, truth = (as_batch(each).to(self.device) for each in (picture, pair["target"]))
            scores.append(torch.cat([metrics.psnr(image, truth), metrics.ssim(image, truth)]))
        psnr, ssim = torch.stack(scores).mean(0).tolist()
        return {f"{prefix}psnr": psnr, f"{prefix}ssim": ssim}

    def __call__(self, network: Network) -> tuple[Record, bytes]:
        """The scores, beside those of the input, and a before/after picture."""
        restorer = Restorer(network, self.device)
        restored = [restorer.restore(pair["input"]) for pair in self.pairs]
        shown = np.unique(np.linspace(0, len(restored) - 1, PICTURED).astype(int))
        rows = [[self.pairs[at]["input"], restored[at], self.pairs[at]["target"]] for at in shown]
        picture = picture_grid(["before", "after", "truth"], rows, 360)
        return self._scores(restored, "validation/") | self.untouched, picture
