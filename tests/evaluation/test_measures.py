from itertools import product

import numpy as np
import pytest
import pytorch_msssim
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import save_file
from torchvision.models.vgg import cfgs, make_layers

from clearway import ClearwayError
from clearway.evaluation.metrics import METRICS, NOTHING, choose_metrics
from clearway.evaluation.perceptual import Lpips
from clearway.evaluation.results import estimate, replicate
from clearway.evaluation.scoring import apparent_conditions, chain
from evaluation.samples import picture, save, scores, shift_model, write_pairs


def mean_estimate(values, scenes):
    return estimate(
        replicate(lambda drawn: np.asarray(values)[drawn].mean(), scenes), len(set(scenes))
    )


def test_the_interval_agrees_with_normal_theory():
    values = np.random.default_rng(1).normal(20, 2, 200)
    found = mean_estimate(values, list(map(str, range(200))))
    half_width = 1.96 * values.std() / np.sqrt(200)
    assert found["value"] == pytest.approx(values.mean())
    assert (found["high"] - found["low"]) / 2 == pytest.approx(half_width, rel=0.1)


@given(st.lists(st.floats(0, 50), min_size=2, max_size=5), st.integers(2, 4))
def test_more_photos_of_the_same_scenes_do_not_narrow_the_interval(values, copies):
    scenes = list(map(str, range(len(values))))
    assert mean_estimate(values * copies, scenes * copies) == pytest.approx(
        mean_estimate(values, scenes)
    )


def test_few_scenes_do_not_make_noise_look_like_a_gain():
    noise = np.random.default_rng(0).normal(size=(150, 5))
    found = [mean_estimate(values, list("abcde")) for values in noise]
    # Plain percentiles miss zero about one time in six.
    assert np.mean([each["low"] <= 0 <= each["high"] for each in found]) > 0.9


def test_copies_of_one_truth_are_one_scene(tmp_path):
    for scene, veil in product(range(2), (20, 30, 40)):
        save(tmp_path / f"clear/{veil}{scene}.png", picture(scene))
        save(tmp_path / f"hazy/{veil}{scene}.png", picture(scene) + veil)
    result = scores("--pairs", tmp_path, "--model", "clahe")
    assert (result["count"], result["scenes"]) == (6, 2)


def test_one_scene_has_no_interval():
    assert mean_estimate([1, 3], ["a", "a"]) == {"value": 2, "low": None, "high": None}


@pytest.mark.parametrize("size", [(5, 40), (266, 20), (267, 20), (600, 20), (300, 6)])
def test_ssim_in_strips_equals_the_whole_pictures(tmp_path, size):
    clear = picture(size=size)
    hazy = np.concatenate([clear[:-4], picture(1, (4, size[1]))])
    save(tmp_path / "hazy/a.png", hazy)
    save(tmp_path / "clear/a.png", clear)
    both = (torch.tensor(side).permute(2, 0, 1)[None] / 255 for side in (hazy, clear))
    whole = pytorch_msssim.ssim(*both, data_range=1, win_size=min(11, (min(size) - 1) | 1))
    found = scores("--pairs", tmp_path, "--model", "clahe")["ssim_input"]
    assert found == pytest.approx(whole.item(), abs=1e-6)


def test_statistics_of_a_half_black_half_white_picture():
    halves = np.zeros((20, 100, 3), np.uint8)
    halves[:, 50:] = 255
    found = {name: METRICS[name].measure(halves) for name in choose_metrics([], NOTHING)}
    assert found == pytest.approx(
        {"contrast": 0.5, "dark_channel": 0.43, "clipped": 50, "black": 50}
    )


def test_apparent_conditions_tell_haze_from_darkness():
    clear, hazy, dark = map(apparent_conditions, (picture(), picture() // 2 + 120, picture() // 4))
    assert hazy["haze"] > clear["haze"] + 0.2
    assert dark["haze"] == pytest.approx(clear["haze"], abs=0.05)
    assert dark["darkness"] > clear["darkness"] > hazy["darkness"]


def test_a_chain_keeps_its_order_and_loses_nothing_between_steps():
    assert np.array_equal(chain([lambda x: x / 50, lambda x: x * 50])(picture()), picture())
    assert chain([np.zeros_like, lambda x: x + 0.2])(picture()).max() == 51


@pytest.fixture
def backbone(tmp_path, monkeypatch):
    """VGG-16's layers with random weights, in the place of the download."""
    torch.manual_seed(0)
    features = make_layers(cfgs["D"])
    for layer in features:
        if isinstance(layer, torch.nn.Conv2d):
            torch.nn.init.kaiming_normal_(layer.weight)
    save_file(features.state_dict(prefix="features."), tmp_path / "vgg16.tv_in1k.safetensors")
    monkeypatch.setenv("CLEARWAY_PRETRAINED", str(tmp_path))
    return features


def test_tiled_lpips_equals_the_package_on_the_whole_picture(backbone):
    measure = Lpips(torch.device("cpu"), tile=128)
    assert torch.equal(measure.model.net.slice5[-2].weight, backbone[28].weight)
    for size in [(18, 421), (421, 18)]:
        image, truth = torch.rand(2, 1, 3, *size)
        whole = measure.model(image, truth, normalize=True).item()
        assert measure(image, truth).item() == pytest.approx(whole, rel=1e-5)
    with pytest.raises(ClearwayError, match="16 pixels"):
        measure(image[..., :8], truth[..., :8])


def test_lpips_is_scored_when_named(backbone, tmp_path):
    pairs = write_pairs(tmp_path / "pairs")
    result = scores("--pairs", pairs, "--model", shift_model(tmp_path, 40), "--metrics", "lpips")
    assert result["lpips"] == 0 < result["lpips_input"]
