import pickle

import pytest
import torch
from torch.nn import functional as F
from torch.utils.flop_counter import FlopCounterMode

from clearway import ClearwayError
from clearway_models.networks import NETWORKS, build_network
from clearway_models.objectives.dadfnet import Discriminator
from clearway_models.weights import Weights, pack_tensors
from support import random_weights


def parameters(module):
    return sum(each.numel() for each in module.parameters())


def test_dadfnet_has_its_published_size():
    assert parameters(build_network("dadfnet")) == 850_241
    assert parameters(Discriminator()) == 298_481


def test_dual_attention_equals_its_literal_form():
    torch.manual_seed(0)
    attention, image = build_network("dadfnet").attention, torch.rand(2, 3, 24, 24)
    weighted = image * attention.colour_weights(image)
    stem = attention.pixel_stem(weighted)
    maps = [each.mean(1, keepdim=True) for each in (*(s(stem) for s in attention.scales), stem)]
    literal = weighted * attention.pixel_gate(torch.cat(maps, 1)).sigmoid()
    torch.testing.assert_close(attention(image, attention.colour_weights(image)), literal)


@pytest.mark.parametrize("size", [(4, 4), (4, 12), (8, 8), (36, 52)])
def test_dadfnet_restores_with_the_sums_that_it_trains_with(size):
    network = random_weights("dadfnet").build().double()
    image = torch.rand(2, 3, *size, generator=torch.Generator().manual_seed(0)).double()
    torch.testing.assert_close(network.eval()(image), network.train()(image), atol=1e-8, rtol=0)


def test_the_default_network_fits_its_budget_at_1080p():
    with torch.device("meta"), FlopCounterMode(display=False) as counter:
        build_network("default").eval()(torch.empty(1, 3, 1080, 1920))
    assert 5 < counter.get_total_flops() / 2e9 <= 22


def test_the_default_network_starts_as_the_identity():
    image = torch.rand(1, 3, 20, 28)
    assert torch.equal(build_network("default")(image), image)


def test_the_fusion_block_starts_alive_near_the_mean_of_the_paths():
    one, other, fused = random_weights("cross-consistency").build().trace(torch.rand(1, 3, 32, 32))
    assert (fused - F.relu((one.result + other.result) / 2)).abs().max() < 0.05


@pytest.mark.parametrize("name", NETWORKS)
def test_weights_and_a_context_give_the_same_picture_again(name):
    weights, image = random_weights(name), torch.rand(2, 3, 64, 96)
    again = Weights.from_bytes(weights.to_bytes(), "file").build()
    with torch.no_grad():
        torch.testing.assert_close(
            again.restore(image, again.context(image)), weights.build()(image)
        )


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (pickle.dumps({"a": 1}), "not a safetensors file"),
        (Weights("dadfnet", {}, {"a": torch.ones(9)}).to_bytes()[:-5], "truncated"),
        (pack_tensors("checkpoint", 1, {}), "not a Clearway weights file"),
        (pack_tensors("weights", 99, {}), "newer Clearway"),
        (Weights("dadfnet", {}, {"a": torch.tensor(torch.nan)}).to_bytes(), "not finite"),
    ],
    ids=["pickle", "truncated", "checkpoint", "future", "nan"],
)
def test_other_files_are_refused_by_name(data, cause):
    with pytest.raises(ClearwayError, match=f"some.file.*{cause}"):
        Weights.from_bytes(data, "some.file")


def test_an_import_path_reaches_only_modules():
    with pytest.raises(ClearwayError, match=r"not a torch\.nn\.Module"):
        build_network("builtins:dict")


def test_training_and_restoring_resize_features_alike():
    network, image = random_weights("cross-consistency").build(), torch.rand(1, 3, 64, 96)
    with torch.no_grad():
        restored = network(image)
    torch.testing.assert_close(network(image), restored)
