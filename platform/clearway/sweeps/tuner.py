"""A sweep's remaining trials as a Ray Tune `Tuner`. Each trial is a Ray Train run."""

import logging
import math
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

import ray
from ray import tune
from ray.tune.schedulers import ASHAScheduler

from clearway.cluster.environment import variables
from clearway.cluster.placement import Placement
from clearway.cluster.session import LOG_VARIABLE
from clearway.cluster.trainer import BEST_PSNR, RESTARTS, ROUND, Report, fit
from clearway.runtime.outages import causes, expect_answers
from clearway.runtime.scratch import scratch_folder
from clearway.sweeps.recorder import Recorder
from clearway.sweeps.space import Space
from clearway.sweeps.study import optuna_search
from clearway.sweeps.trials import BASELINE, Trial, trial_folder, unfinished
from clearway.training.loop import Job
from clearway_models.errors import ClearwayError

GRACE_SHARE = 0.25
TRIAL_CPUS = 0.01  # A trial only waits for Ray Train's workers, which reserve their own.
TUNE_SETTINGS = {
    "RAY_AIR_NEW_OUTPUT": "0",  # It prints to stdout even when told to be quiet.
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",  # MLflow has the curves.
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",  # A failed trial has no score.
}


class TrialTrainable(tune.Trainable):
    """Not a function, which Tune would kill: a trial that it stops saves and frees its workers."""

    @classmethod
    def default_resource_request(cls, config: dict[str, Any]) -> tune.PlacementGroupFactory:
        return tune.PlacementGroupFactory([{"CPU": TRIAL_CPUS}])

    def setup(self, config: dict[str, Any]) -> None:
        expect_answers()
        self._begin(config)

    def _begin(self, config: dict[str, Any]) -> None:
        self.stopping = threading.Event()
        self.results = self._run(config["number"], config["point"], *ray.get(config["sweep"]))

    def _run(
        self, number: int, point: dict, name: str, job: Job, space: Space, placement: Placement
    ) -> Iterator[Report]:
        if self.stopping.is_set():  # Before its first step.
            return
        try:  # Values can each be valid, and not go together.
            job = replace(job, config=space.config_at(point))
            job = replace(job, folder=trial_folder(job.folder, number))
            for report in fit(job, trial_folder(name, number), placement, self.stopping):
                yield report
            yield {"done": True, "finished": True, BEST_PSNR: report[BEST_PSNR]}
        except ClearwayError as error:
            yield {"done": True, "fault": str(error)}

    def step(self) -> Report:
        return next(self.results)

    def cleanup(self) -> None:
        self.stopping.set()
        for _ in self.results:
            pass

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.cleanup()
        self._begin(new_config)
        return True


def first_rung(rounds: int, stage_shares: Sequence[float]) -> int:
    """A quarter into the last stage: before that stage, part of the network has not learnt."""
    return math.ceil(rounds * (1 - stage_shares[-1] * (1 - GRACE_SHARE)))


class Pruner(ASHAScheduler):
    """Stops a trial that is in the worse half of those that came as far."""

    def __init__(self, rounds: int, first: int, earlier: Sequence[Trial]) -> None:
        super().__init__(ROUND, BEST_PSNR, "max", rounds, first, 2, stop_last_trials=False)
        no_controller: Any = None
        # A resumed or extended sweep holds new trials to the standard of the old.
        for trial in (each for each in earlier if each.state != "running"):
            stand_in: Any = SimpleNamespace(trial_id=f"earlier-{trial.number}")
            self.on_trial_add(no_controller, stand_in)
            for done, score in sorted(trial.scores.items()):
                super().on_trial_result(no_controller, stand_in, {ROUND: done, BEST_PSNR: score})

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        verdict = super().on_trial_result(tune_controller, trial, result)
        # The gain is measured against the baseline, and the last round leaves nothing to save.
        spared = trial.config["number"] == BASELINE or result.get("step") == result.get("steps")
        return self.CONTINUE if spared else verdict


@dataclass
class _OnRequest(tune.Stopper):
    requested: threading.Event

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return False

    def stop_all(self) -> bool:
        return self.requested.is_set()

    def __getstate__(self) -> dict[str, Any]:
        return {}  # Tune pickles this for a restore, for which the sweep's record stands in.


@contextmanager
def quiet_tune() -> Iterator[str]:
    """Yields a folder for Tune's own files. The caller tells of failures."""
    if not os.environ.get(LOG_VARIABLE):
        logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
    with scratch_folder() as scratch, variables(TUNE_SETTINGS):
        yield scratch


def run_trials(
    recorder: Recorder,
    placement: Placement,
    parallel: int,
    pruner: Pruner | None,
    stop: threading.Event,
) -> None:
    """Until the budget is spent, or `stop` is set and the running trials are saved."""
    job, space, trials = recorder.job, recorder.space, recorder.trials
    with quiet_tune() as scratch:
        tuner = tune.Tuner(
            TrialTrainable,
            param_space={"sweep": ray.put((recorder.run.name, job, space, placement))},
            tune_config=tune.TuneConfig(
                search_alg=optuna_search(job.folder, space, trials, BEST_PSNR),
                scheduler=pruner,
                num_samples=unfinished(trials, recorder.budget),
                max_concurrent_trials=parallel,
                reuse_actors=True,
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                storage_path=scratch,
                verbose=0,
                stop=_OnRequest(stop),
                callbacks=[recorder],
                failure_config=tune.FailureConfig(max_failures=RESTARTS),
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        )
        try:
            tuner.fit()
        except tune.TuneError as error:  # It wraps what the recorder raises.
            raise next((e for e in causes(error) if isinstance(e, ClearwayError)), error) from None
        finally:
            recorder.interrupt_open_trials()
