"""How points are chosen, trials are stopped and the winner is picked, from records alone."""

import json
import math
from itertools import count, islice
from types import SimpleNamespace

import pytest

from clearway.sweeps.space import Dimension, Space
from clearway.sweeps.study import optuna_search
from clearway.sweeps.trials import read_trials, winner
from clearway.sweeps.tuner import Pruner, first_rung
from clearway_models.errors import ClearwayError
from cluster.runs import tiny_config
from sweeps.sweeps import RATE, RATES, trial_at


def search(folder, dimensions, trials):
    """Yields the trials that Tune would be handed, and tells the searcher their scores."""
    searcher = optuna_search(str(folder), Space(tiny_config(), dimensions), trials, "score")
    for name in map(str, count()):
        yield (trial := trials[searcher.suggest(name)["number"]])
        trial.state = "complete"
        searcher.on_trial_complete(name, {"score": trial.score})


def test_points_close_in_on_the_best_though_the_sweep_is_resumed(tmp_path):
    trials, misses = [], []
    for _ in range(10):
        for trial in islice(search(tmp_path, RATES, trials), 4):
            misses.append(abs(math.log10(trial.point[RATE])))
            trial.scores, trial.state = {1: -misses[-1]}, "complete"
    assert len(set(misses)) == 40
    assert sum(misses[20:]) / 20 < 7  # Random points would miss by 12.6 decades on average.


def test_interrupted_trials_come_first_and_each_is_recorded_before_it_starts(tmp_path):
    trials = [trial_at(0, 1, 20), trial_at(1, 0.5, state="running")]
    trials[0].save(str(tmp_path))
    first, second = islice(search(tmp_path, RATES, trials), 2)
    assert (first.number, first.point, second.number) == (1, {RATE: 0.5}, 2)
    assert read_trials(str(tmp_path))[2].point == second.point


def test_choices_and_whole_numbers_keep_their_types(tmp_path):
    scale, batch = "train.view.scale", "train.batch"
    dimensions = {
        scale: Dimension(kind="choice", values=[[0.1, 0.2], None]),
        batch: Dimension(kind="log", values=[8, 64]),
    }
    for trial in islice(search(tmp_path, dimensions, []), 12):
        trial.scores = {1: 0}
    baseline, *drawn = read_trials(str(tmp_path))
    assert batch not in baseline.point  # Its own, 4, is outside the space.
    assert {str(trial.point[scale]) for trial in drawn} == {"[0.1, 0.2]", "None"}
    assert {type(trial.point[batch]) for trial in drawn} == {int}


def verdict(number, done, score):
    """On a trial that joins a resumed sweep, whose rungs are at rounds 2 and 4 of 4."""
    pruner = Pruner(4, 2, [trial_at(1, 1, 10, 20, 21, 22), trial_at(2, 1, 10, 24, 25, 26)])
    trial = SimpleNamespace(trial_id="new", config={"number": number})
    pruner.on_trial_add(None, trial)
    result = {"round": done, "best_psnr": score, "step": 10 * done, "steps": 40}
    return pruner.on_trial_result(None, trial, result)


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
