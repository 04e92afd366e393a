"""A sweep's record as an Optuna study, which chooses the next point and feeds the dashboard."""

import json
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import optuna
from optuna import distributions
from optuna.exceptions import ExperimentalWarning
from optuna.samplers import TPESampler
from optuna.storages import BaseStorage, InMemoryStorage
from optuna.trial import FrozenTrial, TrialState
from ray.tune.search.optuna import OptunaSearch

from clearway.runtime.records import seed_of
from clearway.sweeps.space import Dimension, Space
from clearway.sweeps.trials import BASELINE, Trial

RANDOM_TRIALS = 6  # Before TPE takes over. Optuna's ten would be most of a usual budget.
STATES = {
    "running": TrialState.RUNNING,
    "complete": TrialState.COMPLETE,
    "pruned": TrialState.PRUNED,
    "failed": TrialState.FAIL,
}

optuna.logging.set_verbosity(optuna.logging.ERROR)


def _plain(value: Any) -> Any:
    """Optuna's choices cannot be lists."""
    return json.dumps(value) if isinstance(value, list) else value


def _distribution(dimension: Dimension) -> distributions.BaseDistribution:
    if dimension.kind == "choice":
        return distributions.CategoricalDistribution([_plain(each) for each in dimension.values])
    low, high = dimension.values
    if isinstance(low, int):
        return distributions.IntDistribution(low, high, log=dimension.kind == "log")
    return distributions.FloatDistribution(low, high, log=dimension.kind == "log")


def _local(moment: datetime) -> datetime:
    return moment.astimezone().replace(tzinfo=None)


def _frozen(trial: Trial) -> FrozenTrial:
    notes = {"fault": trial.fault, "note": trial.number == BASELINE and "the recipe's own settings"}
    frozen = optuna.create_trial(
        state=STATES[trial.state],
        value=trial.score if trial.state in ("complete", "pruned") else None,
        params={key: _plain(value) for key, value in trial.point.items()},
        distributions={key: _distribution(trial.dimensions[key]) for key in trial.point},
        intermediate_values=trial.scores,
        user_attrs={key: text for key, text in notes.items() if text},
    )
    frozen.datetime_start = _local(trial.started)
    if trial.ended:
        frozen.datetime_complete = _local(trial.ended)
    return frozen


def as_study(trials: Sequence[Trial], storage: BaseStorage, name: str) -> optuna.Study:
    study = optuna.create_study(storage=storage, study_name=name, direction="maximize")
    with warnings.catch_warnings(action="ignore", category=ExperimentalWarning):
        study.set_metric_names(["Validation PSNR (dB)"])
    study.add_trials(map(_frozen, trials))
    return study


def _suggest(asked: optuna.Trial, key: str, dimension: Dimension) -> Any:
    if dimension.kind == "choice":
        plain = [_plain(each) for each in dimension.values]
        return dimension.values[plain.index(asked.suggest_categorical(key, plain))]
    suggest = asked.suggest_int if isinstance(dimension.values[0], int) else asked.suggest_float
    return suggest(key, *dimension.values, log=dimension.kind == "log")


@dataclass
class _NextTrial:
    """The space as Optuna takes it, a function. It records each trial before Tune starts it."""

    folder: str
    dimensions: dict[str, Dimension]
    trials: list[Trial]
    queued: list[Trial]  # Those whose points are already set, in the order of the study's queue.

    def __call__(self, asked: optuna.Trial) -> dict[str, Any]:
        trial = self.queued.pop(0) if self.queued else None
        keys = trial.point if trial else self.dimensions
        point = {key: _suggest(asked, key, self.dimensions[key]) for key in keys}
        if trial is None:
            trial = Trial(number=len(self.trials), point=point, dimensions=self.dimensions)
            self.trials.append(trial)
        trial.save(self.folder)
        return {"number": trial.number, "point": trial.point}


def optuna_search(folder: str, space: Space, trials: list[Trial], metric: str) -> OptunaSearch:
    """It goes on from the record: interrupted trials first, then new ones, added to `trials`."""
    if not trials:
        trials.append(Trial(number=BASELINE, point=space.own_point(), dimensions=space.dimensions))
    queued = [trial for trial in trials if trial.state == "running"]
    closed = [trial for trial in trials if trial.state != "running"]
    study = as_study(closed, studies := InMemoryStorage(), "sweep")
    for trial in queued:
        study.enqueue_trial({key: _plain(value) for key, value in trial.point.items()})
    # Under its first seed, a resumed sweep would draw the same random points again.
    seed = seed_of(space.base.seed, len(trials))
    return OptunaSearch(
        _NextTrial(folder, space.dimensions, trials, queued),
        metric,
        "max",
        sampler=TPESampler(n_startup_trials=RANDOM_TRIALS, seed=seed, constant_liar=True),
        study_name=study.study_name,
        storage=studies,
    )
