"""The fast path gives what the network gives at full size, without halos or seams."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage import data

import clearway
from clearway import ClearwayError
from clearway.restoration import reducing
from clearway.restoration.pixels import as_tensor
from clearway.restoration.restorer import Restorer
from clearway.video import VideoRestorer
from support import random_weights

PHOTO = cv2.resize(data.coffee(), (900, 600), interpolation=cv2.INTER_CUBIC)
HAZY = PHOTO // 2 + 110


@pytest.fixture(scope="module")
def restore():
    return clearway.load(device="cpu").restore


def noisy(picture, grain):
    noise = np.random.default_rng(0).normal(0, grain, picture.shape)
    return (picture + noise).clip(0, 255).round().astype(np.uint8)


def apart(first, second):
    return np.abs(first.astype(float) - second).max()


@pytest.mark.parametrize(
    ("size", "factor"),
    [((800, 600), 1), ((960, 540), 2), ((1920, 1080), 4), ((6000, 4000), 8), ((30000, 9000), 16)],
)
def test_the_size_decides_the_reduction(size, factor):
    assert reducing.reduction_for(*size) == factor


@pytest.mark.parametrize("picture", [HAZY, noisy(PHOTO * 0.15, 3)], ids=["hazy", "dark and noisy"])
def test_it_scores_as_the_full_size_network_does(restore, picture):
    full, *fast = (cv2.PSNR(restore(picture, reduction=n), PHOTO) for n in (1, 2, 4))
    assert min(fast) > full - 0.3
    assert np.array_equal(restore(picture), restore(picture, reduction=2))


def test_the_copy_is_judged_as_the_picture_is():
    model, image = clearway.load(device="cpu"), as_tensor(noisy(PHOTO * 0.15, 3))
    assert (model.context(image, 4) - model.context(image, 1)).abs().mean() < 0.01


def test_a_mast_gets_no_halo_and_a_lamp_a_slight_one_at_most(restore):
    fog = HAZY.copy()
    fog[:300] = 205
    fog[40:300, 401:404] = 120
    night = PHOTO // 12
    night[:300] = 6
    night[150:157, 401:408] = 255
    for picture, allowed in ((fog, 0), (night, 8)):  # The lamp stands 150 levels above its sky.
        full, fast = (restore(picture, reduction=n)[153, :, 1].astype(int) for n in (1, 4))
        beside = np.r_[380:399, 410:430]
        halos = [np.abs(row[beside] - np.median(row[beside])).max() for row in (full, fast)]
        assert halos[1] <= halos[0] + allowed


def test_clear_flat_and_grey_pictures_and_bars_stay_so(restore):
    flat, bars = np.full((90, 130, 3), 180, np.uint8), np.pad(HAZY, [(70, 70), (0, 0), (0, 0)])
    assert np.array_equal(restore(flat, reduction=4), flat)
    assert cv2.PSNR(restore(PHOTO, reduction=4), PHOTO) > 35
    assert np.ptp(restore(np.dstack([HAZY[..., 1]] * 3), reduction=4), axis=2).max() == 0
    assert restore(bars, reduction=4)[:62].mean() < 3


@settings(max_examples=10)
@given(st.integers(1, 90), st.integers(1, 90), st.sampled_from([2, 4, 16]))
def test_strips_and_types_change_nothing(restore, height, width, factor):
    picture = HAZY[::6, ::6][:height, :width]
    whole = restore(picture, reduction=factor)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reducing, "CPU_STRIP_PIXELS", 500)
        assert apart(restore(picture, reduction=factor), whole) <= 1
        assert apart(restore(picture * np.uint16(257), reduction=factor) / 257, whole) <= 1
        assert apart(restore(picture, 0.5, reduction=factor), picture / 2 + whole / 2) <= 1
        assert restore(picture[..., 0], reduction=factor).shape == (height, width)


def test_revision_1_has_the_fast_path_and_other_networks_do_not():
    picture = HAZY[:64, :96]
    for name, differs in (("default", True), ("dadfnet", False)):
        restore = Restorer(random_weights(name).build(), "cpu").restore
        assert (restore(picture, reduction=4) != restore(picture)).any() == differs


def test_a_reduction_that_is_no_power_of_two_is_refused(restore):
    with pytest.raises(ClearwayError, match=r"reduction must be .* not 3"):
        restore(HAZY, reduction=3)


def test_a_still_hd_video_keeps_its_photo_result():
    model, frame = clearway.load(device="cpu"), cv2.resize(HAZY, (1921, 1081))
    video, photo = VideoRestorer(model), model.restore(frame)
    assert max(cv2.absdiff(video.restore(frame), photo).max() for _ in range(3)) <= 1
