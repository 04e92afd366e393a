"""What the model card promises, on photos that the shipped weights never saw."""

import cv2
import numpy as np
import pytest
from skimage import data

import clearway
from clearway_models.weights import SHIPPED_WEIGHTS

PHOTOS = [data.coffee(), data.astronaut(), data.stereo_motorcycle()[0]]


@pytest.fixture(scope="module")
def restore():
    return clearway.load().restore


def hazed(photo):
    through = np.linspace(0.4, 0.65, len(photo))[:, None, None]
    return (photo * through + 220 * (1 - through)).astype(np.uint8)


def test_the_weights_are_small():
    assert SHIPPED_WEIGHTS.stat().st_size < 8e6


@pytest.mark.parametrize("photo", PHOTOS)
def test_haze_and_darkness_go_and_a_clear_photo_stays(restore, photo):
    dusk = (0.6 * (photo / 255) ** 2 * 0.6 * 255 + 0.55 * 0.4 * 255).astype(np.uint8)
    for degraded in (hazed(photo), dusk):
        assert cv2.PSNR(restore(degraded), photo) > cv2.PSNR(degraded, photo) + 6
    assert cv2.PSNR(restore(photo), photo) > 35


@pytest.mark.parametrize("colour", [(0, 0, 0), (40, 40, 60), (180, 185, 190), (255, 255, 255)])
def test_a_flat_picture_stays_flat(restore, colour):
    flat = np.full((90, 130, 3), colour, np.uint8)
    assert np.array_equal(restore(flat), flat)


def test_size_does_not_change_the_look(restore):
    def shrunk(picture):
        return cv2.resize(picture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)

    large = hazed(PHOTOS[2])
    assert cv2.PSNR(shrunk(restore(large)), restore(shrunk(large))) > 30
