"""ASHA, which stops a trial that is in the worse half of those that came as far."""

import math
import threading
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

from ray.tune.schedulers import ASHAScheduler

from clearway.sweeps.trainable import METRIC, ROUND
from clearway.sweeps.trials import BASELINE, Trial

GRACE_SHARE = 0.25


def first_rung(rounds: int, stage_shares: Sequence[float]) -> int:
    """A quarter into the last stage: before that stage, part of the network has not learnt."""
    return math.ceil(rounds * (1 - stage_shares[-1] * (1 - GRACE_SHARE)))


class Pruner(ASHAScheduler):
    def __init__(
        self, rounds: int, first: int, earlier: Sequence[Trial], stop: threading.Event
    ) -> None:
        super().__init__(ROUND, METRIC, "max", rounds, first, 2, stop_last_trials=False)
        self.rounds, self.stop = rounds, stop
        no_controller: Any = None
        # A resumed or extended sweep holds new trials to the standard of the old.
        for trial in (each for each in earlier if each.state != "running"):
            stand_in: Any = SimpleNamespace(trial_id=f"earlier-{trial.number}")
            self.on_trial_add(no_controller, stand_in)
            for done, score in sorted(trial.scores.items()):
                super().on_trial_result(no_controller, stand_in, {ROUND: done, METRIC: score})

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        verdict = super().on_trial_result(tune_controller, trial, result)
        if self.stop.is_set():
            return self.STOP
        # The gain is measured against the baseline, and the last round leaves nothing to save.
        spared = trial.config["number"] == BASELINE or result.get(ROUND) == self.rounds
        return self.CONTINUE if spared else verdict

    def __getstate__(self) -> dict[str, Any]:
        return {}  # Tune pickles this for a restore that is never used.
