"""The gates on scores written by hand, with no model and no registry."""

import pytest

from clearway.evaluation import gates
from clearway.evaluation.gates import Rules
from evaluation.samples import written_scores


def judge(gate, new, old, metric="psnr", **rules):
    return gate(written_scores(metric, new=new, old=old), "new", "old", Rules(**rules))


@pytest.mark.parametrize(
    ("gains", "rules", "passes"),
    [
        ([1] * 5, {}, True),
        ([0] * 5, {}, False),
        ([-1] * 5, {}, False),
        ([1] * 4, {}, False),  # Too few scenes.
        ([20, 20, 20, -9, -9], {}, False),  # A large mean that may be noise.
        ([0.5] * 5, {"min_gain": 1}, False),
        ([20, 20, 20, 2, 2], {"min_gain": 10}, True),
        ([20, 20, 20, 2, 2], {"min_gain": 10, "significant": True}, False),
    ],
)
def test_a_gain_must_be_large_and_sure_enough(gains, rules, passes):
    new = [20 + gain for gain in gains]
    assert judge(gates.better, new, [20] * len(new), **rules).passed == passes


@pytest.mark.parametrize("metric", ["lpips", "ciede2000"])
def test_gates_follow_a_metrics_direction(metric):
    for gate in (gates.better, gates.no_regression):
        assert judge(gate, [0.1] * 5, [0.5] * 5, metric).passed
        assert not judge(gate, [0.5] * 5, [0.1] * 5, metric).passed


def test_a_score_without_truth_decides_nothing():
    assert not judge(gates.better, [0.4] * 5, [0.1] * 5, "contrast").passed
    assert not judge(gates.better, [3] * 5, [9] * 5, "niqe").passed


def test_another_set_may_lose_its_metrics_tolerance():
    assert judge(gates.no_regression, [19.9], [20]).passed
    assert not judge(gates.no_regression, [19.7], [20]).passed
    assert judge(gates.no_regression, [19.7], [20], tolerances={"psnr": 0.4}).passed


def test_an_invisible_change_to_clear_photos_is_no_harm():
    assert judge(gates.spares_clear_photos, [34] * 5, [100] * 5).passed
    assert not judge(gates.spares_clear_photos, [28] * 5, [100] * 5).passed


def test_one_ruined_photo_is_not_averaged_away():
    scores = [16] + [40] * 19, [40] * 20
    gate = judge(gates.spares_clear_photos, *scores)
    assert not gate.passed and "0.png, loses 14.00" in gate.finding
    assert judge(gates.spares_clear_photos, *scores, tolerances={"clear_worst": 14}).passed
