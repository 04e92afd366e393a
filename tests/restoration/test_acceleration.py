import pytest
import torch

from clearway import ClearwayError
from clearway.restoration.acceleration import RECORD_AFTER, with_half_weights
from clearway.restoration.pixels import as_tensor, to_unit
from clearway.restoration.restorer import Restorer
from clearway.runtime.timing import Size
from clearway.workflows.bench.samples import hazy_picture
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


@pytest.mark.gpu
@pytest.mark.parametrize("name", NETWORKS)
def test_a_gpu_matches_fp32_before_and_after_it_records(name):
    network = random_weights(name).build()
    fast, plain = Restorer(network, "cuda"), Restorer(network, "cpu")
    for seed, width in enumerate([*[131] * (RECORD_AFTER + 2), 77]):
        image = as_tensor(hazy_picture(Size(width, 90), seed))
        expected = plain.restore_tensor(image) / 255
        assert psnr(fast.restore_tensor(image) / 255, expected) > 50


@pytest.mark.gpu
def test_nan_is_caught_in_a_recorded_pass_and_spoils_no_later_one():
    restorer = Restorer(random_weights("default").build(), "cuda")
    image = to_unit(as_tensor(hazy_picture(Size(64, 48))))
    for _ in range(RECORD_AFTER + 1):
        expected = restorer.restore_tensor(image)
    with pytest.raises(ClearwayError, match="not finite"):
        restorer.restore_tensor(image * torch.nan)
    torch.testing.assert_close(restorer.restore_tensor(image), expected)
