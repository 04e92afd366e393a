"""The metrics that papers report, against other implementations' values on scikit-image's cat."""

from importlib import metadata

import numpy as np
import pytest
from scipy.io import savemat
from skimage import data

from clearway import ClearwayError
from clearway.evaluation import naturalness
from clearway.evaluation.cases import Pictures
from clearway.evaluation.metrics import METRICS
from evaluation.samples import VEIL, picture, psnr_of, run, save, scores, shift_model, write_pairs
from support import assert_refused

CAT = data.chelsea()
HAZY_CAT = CAT // 2 + np.uint8([100, 110, 120])


def measure(name, output, truth=None):
    return METRICS[name].measure(output, Pictures(output, truth))


@pytest.mark.parametrize(
    ("name", "expected", "within"),
    [
        ("psnr_y", 15.33989, 1e-4),  # BasicSR, with test_y_channel.
        ("ssim_y", 0.855059, 2e-5),
        ("ciede2000", 21.1733, 2e-3),  # Colour 0.4.7, whose sRGB matrix has fewer digits.
    ],
)
def test_a_score_equals_another_implementations(name, expected, within):
    assert measure(name, HAZY_CAT, CAT) == pytest.approx(expected, abs=within)


@pytest.mark.parametrize("size", [(1, 1), (3, 500), (257, 12)])
def test_small_flat_grey_pictures_are_scored(size):
    black, white = (np.full((*size, 3), level, np.uint8) for level in (0, 255))
    names = "psnr_y", "ssim_y", "ciede2000"
    assert [measure(name, white, white) for name in names] == pytest.approx([100, 1, 0])
    steadier = (0.01 * 255) ** 2
    alike = (2 * 16 * 235 + steadier) / (16**2 + 235**2 + steadier)
    expected = [psnr_of(235 - 16), alike, 100]
    assert [measure(name, black, white) for name in names] == pytest.approx(expected, abs=1e-3)


def test_the_least_colour_difference_wins(tmp_path):
    pairs = write_pairs(tmp_path / "pairs", (VEIL,) * 5)
    near, far = shift_model(tmp_path, 38), shift_model(tmp_path, 20)
    models = "--model", far, "--model", near
    result = scores("--pairs", pairs, *models, "--metrics", "ciede2000,psnr_y,ssim_y")
    assert result["verdict"]["winner"] == near
    assert result["psnr_y"] == pytest.approx(psnr_of(20 * 219 / 255), abs=1e-4)


@pytest.fixture
def plain_model(tmp_path, monkeypatch):
    """In the place of the authors' model: a mean of zero and a covariance of one."""
    path = tmp_path / "modelparameters.mat"
    savemat(path, {"mu_prisparam": np.zeros(36), "cov_prisparam": np.eye(36)})
    monkeypatch.setenv("CLEARWAY_PRETRAINED", str(tmp_path))
    return path


def test_niqe_equals_basicsrs_under_the_same_model(plain_model):
    assert measure("niqe", CAT) == pytest.approx(4.126498, abs=1e-4)


@pytest.mark.skipif(not [*metadata.distributions(name="mmeval")], reason="needs MMEval's model")
def test_niqe_equals_basicsrs_under_the_authors_model(monkeypatch):
    monkeypatch.delenv("CLEARWAY_PRETRAINED", raising=False)
    assert measure("niqe", CAT) == pytest.approx(2.57208, abs=1e-4)
    blown = np.concatenate([np.full_like(CAT[:110], 255), CAT[110:]])
    assert measure("niqe", blown) == pytest.approx(10.17428, abs=1e-4)


def test_rounding_on_flat_ground_does_not_move_niqe(plain_model):
    dim = CAT[..., [1, 1, 1]] // 2
    dim[:110] = 0
    found = [measure("niqe", dim + level) for level in (0, 1, 37, 128)]
    assert found == pytest.approx([found[0]] * 4, abs=1e-6)


def test_niqe_names_no_winner_even_beside_truth(plain_model, tmp_path):
    save(tmp_path / "hazy/cat.png", HAZY_CAT)
    save(tmp_path / "clear/cat.png", CAT)
    result = scores("--pairs", tmp_path, "--model", "clahe", "--metrics", "niqe,psnr")
    assert result["niqe_input"] == measure("niqe", HAZY_CAT) != result["niqe"]
    assert "cannot name a winner" in result["verdict"]["headline"]


@pytest.mark.parametrize(
    ("pixels", "cause"),
    [(picture(size=(191, 100)), "not 100x191"), (np.full((200, 200, 3), 77, np.uint8), "too flat")],
)
def test_niqe_names_a_picture_that_it_cannot_score(plain_model, tmp_path, pixels, cause):
    save(tmp_path / "photos/odd.png", pixels)
    options = "--images", tmp_path / "photos", "--model", "clahe", "--metrics", "niqe"
    assert_refused(run("evaluate", *options, "--no-log"), "odd.png", cause)


def test_a_damaged_or_missing_niqe_model_is_explained(plain_model, monkeypatch):
    plain_model.write_bytes(plain_model.read_bytes()[:300])
    with pytest.raises(ClearwayError, match=r"modelparameters\.mat: damaged"):
        measure("niqe", CAT)
    plain_model.unlink()
    naturalness._packaged_model.cache_clear()
    with monkeypatch.context() as patch, pytest.raises(ClearwayError, match="--no-deps mmeval"):
        patch.setattr("sys.path", [])
        measure("niqe", CAT)
