import cv2
import numpy as np

from clearway.restoration.loading import load_restorer
from clearway.runtime.timing import Size
from clearway.workflows.bench.samples import hazy_picture


def test_clahe_matches_opencv():
    grey = hazy_picture(Size(1024, 768))[..., 0]
    expected = cv2.createCLAHE(2.0, (8, 8)).apply(grey)
    assert np.abs(expected.astype(int) - grey).mean() > 10
    assert np.abs(expected.astype(int) - load_restorer("clahe").restore(grey)).mean() < 1


def test_the_dark_channel_prior_undoes_even_haze():
    scene = np.random.default_rng(0).random((200, 200, 3))
    airlight = np.array([0.8, 0.85, 0.9])
    hazy = (scene + airlight) / 2
    hazy[:40] = airlight  # The sky.
    restored = load_restorer("dark-channel").restore(hazy)
    assert np.abs(hazy - scene)[130:].mean() > 0.15
    assert np.abs(restored - scene)[130:].mean() < 0.03
    np.testing.assert_allclose(restored[:40], hazy[:40], atol=0.01)
