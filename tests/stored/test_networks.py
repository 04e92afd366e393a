"""The default network must go on computing what stored weights of each revision expect."""

from pathlib import Path

import numpy as np
import pytest
import torch

from clearway.media.photos import read_rgb
from clearway.restoration.restorer import Restorer
from clearway_models.networks import build_network
from support import scene

OPTIONS = {"v1": {}, "v2": {"revision": 2}}


def restored_under(options):
    """By weights that follow from a formula, since a stored file would take megabytes."""
    network = build_network("default", options)
    for values in network.state_dict().values():
        waves = torch.arange(values.numel(), dtype=torch.float64).square().add(1).sin()
        values.copy_(waves.view(values.shape) * 0.7 / values[0].numel() ** 0.5 / values.ndim)
    return Restorer(network, "cpu").restore(scene(0) // 3 + 60)


@pytest.mark.parametrize("release", OPTIONS)
def test_each_revision_restores_as_it_did(release):
    then = read_rgb(str(Path(__file__).with_name(release) / "default-network.png")).astype(int)
    assert np.abs(restored_under(OPTIONS[release]) - then).max() <= 1
    assert np.abs(then - (scene(0) // 3 + 60)).mean() > 5
