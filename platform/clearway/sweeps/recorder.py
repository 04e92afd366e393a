"""The Tune callback that keeps a sweep's record, MLflow and the console in step."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from ray import tune

from clearway.cluster.trainer import BEST_PSNR, ROUND, progress_of
from clearway.registry.sweeps import SweepRun
from clearway.registry.tracking import Tracker
from clearway.runtime.progress import console
from clearway.sweeps.space import Space
from clearway.sweeps.trials import State, Trial, now, winner
from clearway.training.loop import Job
from clearway_models.errors import ClearwayError


@dataclass(eq=False)
class Recorder(tune.Callback):
    """Every trial is `job` with another config, so all share its data and its validation set."""

    job: Job
    space: Space
    trials: list[Trial]
    budget: int
    run: SweepRun
    bar: Callable[[int, str], None]
    trackers: dict[int, Tracker] = field(default_factory=dict)  # Of the open trials.

    def on_trial_start(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        if (number := trial.config["number"]) not in self.trackers:
            job = self.job
            with suppress(ClearwayError):  # The trial itself reports it.
                job = replace(job, config=self.space.config_at(trial.config["point"]))
            self.trackers[number] = self.run.open_trial(number, job)

    def on_trial_result(
        self, iteration: int, trials: Any, trial: Any, result: dict[str, Any], **info: Any
    ) -> None:
        if "step" not in result:
            return
        record = self.trials[trial.config["number"]]
        self.trackers[record.number].log(progress_of(result))
        record.training_seconds += result["seconds"]
        if result["started"] and result["step"]:
            console.print(f"Trial {record.number} resumes from step {result['step']}.")
        if result[ROUND] and result[ROUND] not in record.scores:
            record.scores[result[ROUND]] = result[BEST_PSNR]
            record.save(self.job.folder)
        self._show(f"trial {record.number} at step {result['step']}")

    def on_trial_complete(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        finished, fault = map(trial.last_result.get, ("finished", "fault"))
        state: State = "complete" if finished else "failed" if fault else "pruned"
        self._close(self.trials[trial.config["number"]], state, fault)

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        self.on_trial_start(iteration, trials, trial)  # It may never have come so far.
        self._close(self.trials[trial.config["number"]], "failed", "its process kept dying")

    def interrupt_open_trials(self) -> None:
        for number, tracker in self.trackers.items():
            self.trials[number].save(self.job.folder)
            self.run.close_trial(tracker, "interrupted", self.trials[number].score)

    def _close(self, trial: Trial, state: State, fault: str | None) -> None:
        # MLflow comes first: until the record says otherwise, a rerun takes the trial up again.
        self.run.close_trial(self.trackers.pop(trial.number), state, trial.score, fault)
        trial.state, trial.fault, trial.ended = state, fault, now()
        trial.save(self.job.folder)
        trial.tidy(self.job.folder)
        console.print(f"Trial {trial.number} {state}: {fault or f'PSNR {trial.score:.2f} dB'}")
        closed = self._show("")
        if best := winner(self.trials):
            self.run.log_best(best.score, closed)

    def _show(self, note: str) -> int:
        best, closed = winner(self.trials), sum(each.state != "running" for each in self.trials)
        self.bar(closed, f"best {best.score:.2f} dB  {note}" if best else note)
        return closed

    def __getstate__(self) -> dict[str, Any]:
        return {}  # Tune pickles this for a restore, for which the sweep's record stands in.
