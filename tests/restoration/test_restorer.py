from functools import cache

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from clearway import ClearwayError
from clearway.restoration import tiling
from clearway.restoration.loading import load_restorer, read_weights
from clearway.restoration.pixels import as_tensor
from clearway.restoration.restorer import Restorer
from clearway.runtime.timing import Size
from clearway.workflows.bench.samples import hazy_picture
from clearway_models.networks import NETWORKS, ImportedNetwork
from clearway_models.networks.classical import CLASSICAL
from support import random_weights

MODELS = [*NETWORKS, *CLASSICAL]
PICTURE = hazy_picture(Size(61, 45))


@cache
def restorer(name="default", tile=None):
    network = CLASSICAL[name]() if name in CLASSICAL else random_weights(name).build()
    return Restorer(network, "cpu", tile)


def apart(first, second):
    return np.abs(first.astype(float) - second).max()


@pytest.mark.parametrize("name", MODELS)
@settings(max_examples=8)
@given(st.integers(1, 70), st.integers(1, 70))
def test_any_size_comes_back_at_that_size(name, height, width):
    picture = (hazy_picture(Size(width, height)) / 255).astype(np.float32)
    restored = restorer(name).restore(picture)
    assert restored.shape == picture.shape
    assert restored.min() >= 0 and restored.max() <= 1


@pytest.mark.parametrize("name", MODELS)
def test_the_result_is_the_networks_own(name):
    picture = hazy_picture(Size(96, 64))
    expected = restorer(name).network(torch.from_numpy(picture).permute(2, 0, 1)[None] / 255)
    expected = expected[0].permute(1, 2, 0).clamp(0, 1).numpy() * 255
    assert apart(restorer(name).restore(picture), expected) < 0.51
    assert apart(picture, expected) > 1


@pytest.mark.parametrize(
    ("dtype", "white"),
    [("uint16", 65535), (">u2", 65535), ("float16", 1), ("float32", 1), ("float64", 1)],
)
@pytest.mark.parametrize("picture", [PICTURE, PICTURE // 128])
def test_the_type_decides_the_range(dtype, white, picture):
    restored = restorer().restore((picture / 255 * white).astype(dtype))
    assert restored.dtype == dtype
    assert apart(restored.astype(float) / white * 255, restorer().restore(picture)) < 1


@pytest.mark.parametrize("colours", [1, 3])
def test_alpha_is_untouched_and_has_no_effect(colours):
    colour, alpha = PICTURE[..., :colours], PICTURE[::-1, :, :1]
    restored = restorer().restore(np.dstack([colour, alpha]))
    np.testing.assert_array_equal(restored, np.dstack([restorer().restore(colour), alpha]))


def test_grey_stays_grey():
    grey = PICTURE[..., 0]
    brightness = restorer().restore(np.dstack([grey] * 3)) @ [0.299, 0.587, 0.114]
    assert apart(restorer().restore(grey), brightness) <= 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("view", [np.s_[::-1, :, ::-1], np.s_[:], np.s_[0::-1]])
@pytest.mark.parametrize("writeable", [True, False])
def test_views_are_taken_and_left_alone(view, writeable):
    original = (PICTURE / 255).astype(np.float32)
    given = original.copy()[view]
    given.flags.writeable = writeable
    expected = restorer().restore(original[view].copy())
    np.testing.assert_array_equal(restorer().restore(given), expected)
    np.testing.assert_array_equal(given, original[view])


def test_strength_blends():
    full = restorer("clahe").restore(PICTURE)
    np.testing.assert_array_equal(restorer("clahe").restore(PICTURE, 0), PICTURE)
    assert apart(restorer("clahe").restore(PICTURE, 0.5), PICTURE / 2 + full / 2) <= 1


@pytest.mark.parametrize(
    ("array", "strength", "cause"),
    [
        (PICTURE.tolist(), 1, "NumPy array"),
        (PICTURE[None], 1, "shape"),
        (PICTURE[:0], 1, "shape"),
        (PICTURE.transpose(2, 0, 1), 1, "shape"),
        (PICTURE.astype(int), 1, "int64"),
        (PICTURE.astype(float), 1, r"\[0, 1\]"),
        (PICTURE * np.nan, 1, "nan"),
        (PICTURE, -1, "strength"),
        (PICTURE, np.nan, "strength"),
    ],
)
def test_bad_input_is_refused(array, strength, cause):
    with pytest.raises(ClearwayError, match=cause):
        restorer().restore(array, strength)


def test_a_network_in_training_is_left_as_it_is():
    live = random_weights("default").build().train()
    assert not Restorer(live, "cpu").network.training
    assert live.training
    assert all(each.requires_grad and each.is_contiguous() for each in live.parameters())


@pytest.mark.parametrize("name", MODELS)
def test_a_context_can_be_given(name):
    image = torch.from_numpy(PICTURE).permute(2, 0, 1)[None]
    split = restorer(name).restore_tensor(image, restorer(name).context(image))
    assert apart(split[0].permute(1, 2, 0).numpy(), restorer(name).restore(PICTURE)) <= 1


@pytest.mark.parametrize("name", MODELS)
def test_tiles_match_the_whole(name):
    picture = hazy_picture(Size(643, 129))
    assert apart(restorer(name, 160).restore(picture), restorer(name).restore(picture)) <= 1


@given(st.integers(1, 150), st.integers(1, 150), st.sampled_from([24, 50]))
def test_tiles_cover_any_shape(height, width, tile):
    picture = hazy_picture(Size(width, height))
    assert apart(restorer("clahe", tile).restore(picture), restorer("clahe").restore(picture)) <= 1


def test_a_context_gathered_in_strips_is_that_of_the_whole(monkeypatch):
    monkeypatch.setattr(tiling, "STRIP_PIXELS", 300_000)
    image = as_tensor(hazy_picture(Size(1601, 1203)))
    in_strips, whole = restorer("default", 512).context(image), restorer().context(image)
    torch.testing.assert_close(in_strips, whole, rtol=0, atol=1e-5)


def test_a_context_from_a_reduced_copy_is_near_that_of_the_whole():
    picture = hazy_picture(Size(1201, 903))
    assert apart(restorer("clahe", 512).restore(picture), restorer("clahe").restore(picture)) <= 3


def test_a_module_that_pools_over_each_tile_leaves_no_step():
    class TileMean(nn.Module):
        def forward(self, image):
            return image.mean((2, 3), keepdim=True).expand_as(image)

    ramp = np.add.outer(np.linspace(0, 0.5, 600), np.linspace(0, 0.5, 600))
    restored = Restorer(ImportedNetwork(TileMean()), "cpu", 200).restore(ramp)
    assert np.ptp(restored) > 0.4
    assert max(np.abs(np.diff(restored, axis=axis)).max() for axis in (0, 1)) < 0.02


def test_weights_load_from_a_file(tmp_path):
    path = tmp_path / "mine.safetensors"
    path.write_bytes(random_weights("default").to_bytes())
    restored = load_restorer(path, "cpu").restore(PICTURE)
    np.testing.assert_array_equal(restored, restorer().restore(PICTURE))


def test_unknown_models_and_devices_are_named(tmp_path):
    with pytest.raises(ClearwayError, match="did you mean 'dark-channel'"):
        load_restorer("darkchannel")
    with pytest.raises(ClearwayError, match=r"gone\.safetensors: no such file"):
        load_restorer(tmp_path / "gone.safetensors")
    with pytest.raises(ClearwayError, match="no weights"):
        read_weights("clahe")
    with pytest.raises(ClearwayError, match="no device 'cuda:99'"):
        load_restorer("clahe", "cuda:99")
