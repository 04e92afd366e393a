import numpy as np
import pytest

from clearway import ClearwayError
from clearway.restoration.conditions import measure_conditions
from support import scene


def landscape(sky=0.8, transmission=1.0):
    """Dark, varied ground under a blank sky."""
    ground = scene(0, 180, 320) / 255 * 0.35
    ground = ground * transmission + sky * (1 - transmission)
    ground[:80] = sky
    return (ground * 255).round().astype(np.uint8)


def test_the_fog_score_rises_with_the_fog():
    scores = [measure_conditions(landscape(transmission=t)).fog for t in (1, 0.8, 0.6, 0.4, 0.1)]
    assert scores == sorted(set(scores))
    assert scores[0] < 0.25 and scores[3] > 0.5 and 0.95 < scores[4] <= 1


def test_a_dull_or_dark_scene_is_not_foggy():
    dull, dark = (measure_conditions((landscape() * k).astype(np.uint8)) for k in (0.7, 0.15))
    assert dull.fog < 0.25 and dark.fog < 0.25
    assert dull.darkness < 0.5 < 0.9 < dark.darkness


def test_a_night_camera_that_raised_its_gain_is_dark():
    day = landscape()
    grain = np.random.default_rng(0).normal(0, 8, day.shape[:2])
    night = (day.mean(2) + grain).clip(0, 255).astype(np.uint8)
    assert measure_conditions(day).darkness < 0.25 < 0.5 < measure_conditions(night).darkness


def test_bars_and_captions_do_not_hide_fog():
    foggy = landscape(transmission=0.3)
    framed = np.pad(foggy, ((30, 30), (20, 20), (0, 0)))
    framed[34:40, 30:200:3] = 255
    assert measure_conditions(framed).fog == pytest.approx(measure_conditions(foggy).fog, abs=0.03)


def test_a_dashboard_in_front_does_not_hide_fog():
    foggy = np.linspace(220, 120, 180).astype(np.uint8)[:, None, None].repeat(320, 1).repeat(3, 2)
    foggy[160:] = 30
    assert measure_conditions(foggy).fog > 0.38  # Enough for a served camera to be restored.


def test_every_kind_of_array_scores_alike():
    picture = landscape(transmission=0.5)
    kinds = [
        picture.astype(np.uint16) * 257,
        picture / 255,
        np.dstack([picture, np.zeros(picture.shape[:2], np.uint8)]),
        picture.repeat(6, 0).repeat(6, 1),
    ]
    for each in kinds:
        assert measure_conditions(each) == pytest.approx(measure_conditions(picture), abs=0.03)
    assert all(0 <= score <= 1 for score in measure_conditions(np.zeros((1, 1), np.uint8)))
    with pytest.raises(ClearwayError, match="shape"):
        measure_conditions(np.zeros(5, np.uint8))
