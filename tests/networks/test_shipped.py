"""What the model card promises, on photos that the shipped weights never saw."""

import cv2
import numpy as np
import pytest
from skimage import data

import clearway
from clearway_models.weights import SHIPPED_WEIGHTS

PHOTOS = [data.coffee(), data.astronaut(), data.stereo_motorcycle()[0]]
BANNER = 24


@pytest.fixture(scope="module")
def restore():
    return clearway.load().restore


def hazed(photo):
    through = np.linspace(0.4, 0.65, len(photo))[:, None, None]
    return (photo * through + 220 * (1 - through)).astype(np.uint8)


def underexposed(photo, light=1 / 30):
    linear = (photo / 255) ** 2.2 * light
    srgb = np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
    noise = np.random.default_rng(0).normal(0, 0.8, photo.shape)
    return (srgb * 255 + noise).clip(0, 255).round().astype(np.uint8)


def test_the_weights_are_small():
    assert SHIPPED_WEIGHTS["default"].stat().st_size < 8e6
    assert sum(path.stat().st_size for path in SHIPPED_WEIGHTS.values()) < 25e6


def at_dusk(photo):
    return (0.6 * (photo / 255) ** 2 * 0.6 * 255 + 0.55 * 0.4 * 255).astype(np.uint8)


@pytest.mark.parametrize(("name", "degrade"), [("dadfnet", hazed), ("cross-consistency", at_dusk)])
def test_each_papers_network_undoes_what_its_paper_simulates(name, degrade):
    restore = clearway.load(name).restore
    gains = [cv2.PSNR(restore(degrade(x)), x) - cv2.PSNR(degrade(x), x) for x in PHOTOS]
    assert min(gains) > 3


@pytest.mark.parametrize("photo", PHOTOS)
def test_haze_and_darkness_go_and_a_clear_photo_stays(restore, photo):
    for degraded in (hazed(photo), at_dusk(photo)):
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


def captioned(picture):
    """On a banner, as most cameras draw it."""
    picture = picture.copy()
    picture[:BANNER] = 0
    return cv2.putText(picture, "GATE 3  04/01/2027 08:15", (6, 17), 0, 0.55, (255,) * 3, 2)


@pytest.mark.parametrize("degrade", [hazed, underexposed])
def test_a_caption_or_bars_cost_little_and_stay_as_they_are(restore, degrade):
    losses = []
    for photo in PHOTOS:
        plain = degrade(photo)
        text, bars = captioned(plain), np.pad(plain, [(50, 50), (0, 0), (0, 0)])
        results = restore(plain), restore(text), restore(bars)[50:-50]
        scores = [cv2.PSNR(each[BANNER:], photo[BANNER:]) for each in results]
        losses.append([scores[0] - score for score in scores[1:]])
        assert restore(bars)[:44].mean() < 3
        banner, ink = results[1][: BANNER - 4], text[: BANNER - 4]
        assert banner[ink == 255].mean() > 190 and banner[ink == 0].mean() < 20
    assert np.mean(losses, 0).max() < 2  # At over 25 dB, a slight shift of tone costs 1 dB.


def foggy_field(seed=0):
    """Grass that recedes to a horizon at row 150, under a sky of fog, with a little noise."""
    ground = cv2.resize(data.grass(), (480, 210))[..., None] * np.array([0.55, 0.7, 0.4])
    scene = np.concatenate([np.zeros((150, 480, 3)), ground])
    through = np.exp(-0.6 / np.linspace(-150 / 210, 1, 360).clip(1e-3))[:, None, None]
    fog = np.linspace(200, 175, 360)[:, None, None]
    noise = np.random.default_rng(seed).normal(0, 0.7, scene.shape)
    return captioned((scene * through + fog * (1 - through) + noise).round().astype(np.uint8))


def contrast(region):
    region = region.astype(np.float32)
    return np.abs(region - cv2.GaussianBlur(region, (0, 0), 5)).mean()


def test_ground_fog_thins_and_its_sky_stays_smooth_and_bright(restore):
    foggy = foggy_field()
    restored = restore(foggy)
    assert contrast(restored[220:]) > 1.3 * contrast(foggy[220:])
    assert contrast(restored[40:140]) < contrast(foggy[40:140]) + 0.3
    assert restored.mean() > 0.7 * foggy.mean()


def test_a_dark_object_that_passes_does_not_switch_the_restoration_off(restore):
    foggy = foggy_field()
    alone = restore(foggy)[:, 300:].astype(int)
    change = np.abs(alone - foggy[:, 300:]).mean()
    for left in (-30, 40, 130):
        crossed = cv2.circle(foggy.copy(), (left + 40, 230), 45, (8, 8, 10), -1)
        assert np.abs(restore(crossed)[:, 300:] - alone).mean() < 0.3 * change


@pytest.mark.parametrize("light", [1 / 15, 1 / 100])
def test_underexposure_is_lifted(restore, light):
    assert np.mean([cv2.PSNR(restore(underexposed(each, light)), each) for each in PHOTOS]) > 18


def test_a_night_photo_stays_one(restore):
    night = data.rocket()
    assert cv2.PSNR(restore(night), night) > 30


@pytest.mark.parametrize("gain", [0.15, 0.5])
def test_grey_stays_grey_and_gets_no_noisier(restore, gain):
    scene = cv2.cvtColor(data.rocket(), cv2.COLOR_RGB2GRAY) * 2.0 * gain
    noise = np.random.default_rng(0).normal(0, 12 * gain, scene.shape)
    grey = np.dstack([(scene + noise).clip(0, 255).round().astype(np.uint8)] * 3)
    restored, sky = restore(grey), np.s_[20:110, 110:280]
    assert np.ptp(restored, axis=2).max() == 0
    assert contrast(restored[sky]) / restored[sky].mean() <= contrast(grey[sky]) / grey[sky].mean()
