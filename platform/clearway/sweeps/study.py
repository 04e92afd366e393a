"""A sweep's record as an Optuna study, which chooses the next point and feeds the dashboard."""

import json
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

import optuna
from optuna import distributions
from optuna.trial import FrozenTrial, TrialState

from clearway.sweeps.space import Dimension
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


def as_study(trials: Sequence[Trial], **options: Any) -> optuna.Study:
    study = optuna.create_study(direction="maximize", **options)
    study.add_trials(map(_frozen, trials))
    return study


def next_point(
    trials: Sequence[Trial], dimensions: Mapping[str, Dimension], seed: int
) -> dict[str, Any]:
    """It follows from the record and the seed alone, so a resumed sweep needs no sampler state."""
    sampler = optuna.samplers.TPESampler(
        n_startup_trials=RANDOM_TRIALS, seed=seed % 2**32, constant_liar=True
    )
    space = {key: _distribution(each) for key, each in dimensions.items()}
    point = as_study(trials, sampler=sampler).ask(space).params
    for key, dimension in dimensions.items():
        if dimension.kind == "choice":
            point[key] = next(each for each in dimension.values if _plain(each) == point[key])
    return point
