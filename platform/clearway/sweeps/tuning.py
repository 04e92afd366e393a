"""Runs a sweep's remaining trials under Ray Tune."""

import logging
import os
import threading

from ray import tune

from clearway.cluster.environment import variables
from clearway.cluster.placement import Placement
from clearway.cluster.session import LOG_VARIABLE
from clearway.cluster.trainer import RESTARTS
from clearway.runtime.scratch import scratch_folder
from clearway.sweeps.ledger import Ledger
from clearway.sweeps.pruning import Pruner
from clearway.sweeps.searcher import SweepSearcher
from clearway.sweeps.trainable import TrialRunner

RUNNER_CPUS = 0.01  # It only waits for Ray Train's workers, which reserve their own.
TUNE_SETTINGS = {
    "RAY_AIR_NEW_OUTPUT": "0",  # It prints to stdout even when told to be quiet.
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",  # MLflow has the curves.
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",  # Results between validations have no score.
}


def run_trials(
    ledger: Ledger, placement: Placement, parallel: int, first_rung: int, stop: threading.Event
) -> None:
    """Until the budget is spent, or `stop` is set and the running trials are saved."""
    if not os.environ.get(LOG_VARIABLE):
        logging.getLogger("ray.tune").setLevel(logging.CRITICAL)  # The ledger tells of failures.
    searcher = SweepSearcher(ledger, stop)
    rounds = ledger.job.config.validation.rounds
    # The sweep's own record is what a rerun reads, so Tune's files are scratch.
    with scratch_folder() as scratch, variables(TUNE_SETTINGS):
        tune.Tuner(
            tune.with_resources(TrialRunner, {"cpu": RUNNER_CPUS}),
            param_space={"placement": list(placement)},
            tune_config=tune.TuneConfig(
                search_alg=searcher,
                scheduler=Pruner(rounds, first_rung, ledger.trials, stop),
                num_samples=-1,  # The searcher says when the budget is spent.
                max_concurrent_trials=parallel,
                reuse_actors=True,
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                storage_path=scratch,
                verbose=0,
                failure_config=tune.FailureConfig(max_failures=RESTARTS),
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        ).fit()
    if searcher.fault:
        raise searcher.fault
