"""A sweep in MLflow: one run, with a child for each trial."""

import time
from collections.abc import Mapping

from mlflow.entities import Metric, Param, RunTag
from mlflow.utils.mlflow_tags import MLFLOW_PARENT_RUN_ID

from clearway.registry.client import connect, patiently
from clearway.registry.tracking import TRIAL_STATE, Tracker, start_run
from clearway.registry.versions import register
from clearway.training.loop import Job

NUMBER, FAULT = "trial.number", "trial.fault"
# MLflow has no status for a pruned run, so a tag tells it from an interrupted one.
STATUS = {"complete": "FINISHED", "pruned": "KILLED", "interrupted": "KILLED", "failed": "FAILED"}

Scores = Mapping[str, float | None]


def start_sweep(name: str, job: Job, searched: Mapping[str, str], data: str) -> str:
    run_id = start_run(name, job, {"data": data})
    space = [Param(f"search.{key}", text) for key, text in searched.items()]
    patiently(f"MLflow run {run_id}", lambda: connect().log_batch(run_id, params=space))
    return run_id


class SweepRun(Tracker):
    def __init__(self, run_id: str, name: str, data: str) -> None:
        super().__init__(run_id)
        self.name, self.data = name, data

    def _child(self, number: int) -> str | None:
        """Asked of MLflow itself, so that no crash can leave a trial with two runs."""
        query = f"tags.`{MLFLOW_PARENT_RUN_ID}` = '{self.run_id}' and tags.`{NUMBER}` = '{number}'"
        experiment = self.client.get_run(self.run_id).info.experiment_id
        return next((run.info.run_id for run in self.client.search_runs([experiment], query)), None)

    def open_trial(self, number: int, job: Job) -> Tracker:
        tags = {MLFLOW_PARENT_RUN_ID: self.run_id, NUMBER: str(number), "data": self.data}

        def send() -> str:
            run_id = self._child(number) or start_run(f"{self.name}-{number}", job, tags)
            self.client.update_run(run_id, "RUNNING")
            self.client.set_tag(run_id, TRIAL_STATE, "running")
            return run_id

        return Tracker(patiently(self.subject, send))

    def close_trial(
        self, trial: Tracker, state: str, score: float | None, fault: str | None = None
    ) -> None:
        trial.flush()
        self._note(trial.run_id, {"psnr": score}, {TRIAL_STATE: state, FAULT: fault})
        patiently(trial.subject, lambda: self.client.set_terminated(trial.run_id, STATUS[state]))

    def log_best(self, score: float | None, trials: int) -> None:
        self._note(self.run_id, {"best_psnr": score}, {}, trials)

    def register_winner(
        self, number: int, name: str, weights: bytes, recipe: str, scores: Scores
    ) -> str:
        """Register a trial's weights as a version of `name`, once, and note it as the winner."""
        child = patiently(self.subject, lambda: self._child(number))
        model = register(name, weights, child or self.run_id)  # A user can delete a child.
        patiently(self.subject, lambda: self.client.log_text(self.run_id, recipe, "best.yaml"))
        self._note(self.run_id, scores, {"best.trial": str(number), "best.model": model})
        return model

    def _note(
        self, run_id: str, scores: Scores, tags: Mapping[str, str | None], step: int = 0
    ) -> None:
        now = int(time.time() * 1000)
        metrics = [Metric(key, each, now, step) for key, each in scores.items() if each is not None]
        texts = [RunTag(key, text) for key, text in tags.items() if text]
        patiently(self.subject, lambda: self.client.log_batch(run_id, metrics, tags=texts))
