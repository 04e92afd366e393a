import pytest
import torch

from clearway.benchmarks.samples import hazy_picture
from clearway.restoration.acceleration import RECORD_AFTER, with_half_weights
from clearway.restoration.pixels import as_tensor, to_unit
from clearway.restoration.restorer import Restorer
from clearway.timing import Size
from clearway_models.metrics import psnr
from clearway_models.networks import NETWORKS
from support import random_weights


@pytest.mark.parametrize("name", NETWORKS)
@torch.no_grad()
def test_half_weights_under_autocast_stay_within_50_db(name):
    network, image = random_weights(name).build(), to_unit(as_tensor(hazy_picture(Size(32, 32))))
    with torch.autocast("cpu", torch.float16):
        fast = with_half_weights(network)(image)
    assert psnr(fast, network(image)) > 50


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("name", NETWORKS)
def test_a_gpu_matches_fp32_before_and_after_it_records(name):
    network = random_weights(name).build()
    fast, plain = Restorer(network, "cuda"), Restorer(network, "cpu")
    for seed, width in enumerate([*[131] * (RECORD_AFTER + 2), 77]):
        image = as_tensor(hazy_picture(Size(width, 90), seed))
        expected = plain.restore_tensor(image) / 255
        assert psnr(fast.restore_tensor(image) / 255, expected) > 50
