"""How points are chosen, trials are stopped and the winner is picked, from records alone."""

import json
import math
import threading
from types import SimpleNamespace

import pytest

from clearway.sweeps.pruning import Pruner, first_rung
from clearway.sweeps.space import Dimension
from clearway.sweeps.study import next_point
from clearway.sweeps.trials import Trial, read_trials, winner
from clearway_models.errors import ClearwayError
from sweeps.sweeps import RATE, RATES, trial_at


def test_points_close_in_on_the_best_and_follow_from_the_record():
    trials, misses = [], []
    for number in range(40):
        rate = next_point(trials, RATES, number)[RATE]
        misses.append(abs(math.log10(rate)))
        trials.append(trial_at(number, rate, -misses[-1]))
    assert sum(misses[20:]) / 20 < 7  # Random points would miss by 12.6 decades on average.
    assert next_point(trials[:20], RATES, 20) == trials[20].point


def test_choices_and_whole_numbers_keep_their_types():
    dimensions = {
        "range": Dimension(kind="choice", values=[[0.1, 0.2], None]),
        "count": Dimension(kind="log", values=[2, 64]),
    }
    trials = []
    for number in range(12):
        point = next_point(trials, dimensions, number)
        trial = Trial(number=number, point=point, dimensions=dimensions, scores={1: 0})
        trials.append(Trial.model_validate_json(trial.model_dump_json()))
    assert {str(trial.point["range"]) for trial in trials} == {"[0.1, 0.2]", "None"}
    assert {type(trial.point["count"]) for trial in trials} == {int}


def verdict(number, done, score):
    """On a trial that joins a resumed sweep, whose rungs are at rounds 2 and 4 of 4."""
    earlier = [trial_at(1, 1, 10, 20, 21, 22), trial_at(2, 1, 10, 24, 25, 26)]
    pruner = Pruner(4, 2, earlier, threading.Event())
    trial = SimpleNamespace(trial_id="new", config={"number": number})
    pruner.on_trial_add(None, trial)
    return pruner.on_trial_result(None, trial, {"round": done, "psnr": score})


def test_a_trial_behind_the_earlier_ones_is_stopped_at_a_rung():
    assert verdict(3, 2, 21) == Pruner.STOP
    assert verdict(3, 2, 23) == verdict(3, 1, 0) == Pruner.CONTINUE


def test_the_baseline_and_a_trial_at_its_end_are_never_stopped():
    assert verdict(0, 2, 0) == verdict(3, 4, 0) == Pruner.CONTINUE


def test_no_trial_is_judged_before_its_last_stage():
    assert (first_rung(10, [1.0]), first_rung(10, [0.5, 0.5])) == (3, 7)


def test_only_a_complete_trial_wins():
    trials = [trial_at(0, 1, 20), trial_at(1, 1, 30, state="failed"), trial_at(2, 1, 22, 22)]
    assert winner(trials).number == 2


def test_a_missing_damaged_or_newer_record_is_named(tmp_path):
    trial_at(1, 1).save(str(tmp_path))
    with pytest.raises(ClearwayError, match="trial 0 is missing"):
        read_trials(str(tmp_path))
    file = tmp_path / "trials/0001/trial.json"
    for text, words in [("{", "damaged"), (json.dumps({"version": 99}), "newer Clearway")]:
        file.write_text(text)
        with pytest.raises(ClearwayError, match=f"0001/trial.json: .*{words}"):
            read_trials(str(tmp_path))
