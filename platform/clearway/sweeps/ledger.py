"""Opens and closes a sweep's trials, keeping its record, MLflow and the console in step."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from clearway.registry.sweeps import SweepRun
from clearway.registry.tracking import Tracker
from clearway.runtime import storage
from clearway.runtime.progress import Report, console
from clearway.runtime.records import seed_of
from clearway.sweeps.space import Space
from clearway.sweeps.study import next_point
from clearway.sweeps.trials import BASELINE, State, Trial, now, winner
from clearway.training.checkpoints import CHECKPOINT
from clearway.training.loop import Job, Progress
from clearway_models.errors import ClearwayError


def drop_checkpoint(trial: Trial, sweep: str) -> None:
    """A closed trial never resumes, and its checkpoint is several times its weights' size."""
    uri = storage.join(trial.folder(sweep), CHECKPOINT)
    if trial.state != "running" and storage.exists(uri):
        storage.remove(uri)


class Ledger:
    """Every trial is `job` with another config, so all share its data and its validation set."""

    def __init__(
        self, job: Job, space: Space, trials: list[Trial], budget: int, run: SweepRun, bar: Report
    ) -> None:
        self.job, self.space, self.trials, self.budget = job, space, trials, budget
        self.run, self.bar = run, bar
        self.interrupted = [trial for trial in trials if trial.state == "running"]
        self.trackers: dict[int, Tracker] = {}

    def _new_trial(self) -> Trial:
        number, dimensions = len(self.trials), self.space.dimensions
        if number == BASELINE:
            point = self.space.own_point()
        else:
            point = next_point(self.trials, dimensions, seed_of(self.job.config.seed, number))
        trial = Trial(number=number, point=point, dimensions=dimensions)
        trial.save(self.job.folder)
        self.trials.append(trial)
        return trial

    def open_next(self) -> tuple[Trial, Job] | None:
        """An interrupted trial, to go on from its checkpoint, or else a new one."""
        while self.interrupted or len(self.trials) < self.budget:
            trial = self.interrupted.pop(0) if self.interrupted else self._new_trial()
            job, fault = replace(self.job, folder=trial.folder(self.job.folder)), None
            try:
                job = replace(job, config=self.space.config_at(trial.point))
            except ClearwayError as error:  # Values can each be valid, and not go together.
                fault = str(error)
            self.trackers[trial.number] = self.run.open_trial(trial.number, job)
            if not fault:
                return trial, job
            self.close(trial, "failed", fault)
        return None

    def note(
        self, trial: Trial, news: Sequence[Progress], scores: Mapping[int, float], seconds: float
    ) -> None:
        trial.training_seconds += seconds
        for progress in news:
            self.trackers[trial.number].log(progress)
            if progress.started and progress.step:
                console.print(f"Trial {trial.number} resumes from step {progress.step}.")
        if scores:
            trial.scores |= scores
            trial.save(self.job.folder)
        if news:
            self._show(f"trial {trial.number} at step {news[-1].step}")

    def interrupt(self, trial: Trial) -> None:
        trial.save(self.job.folder)
        self.run.close_trial(self.trackers.pop(trial.number), "interrupted", trial.score)

    def close(self, trial: Trial, state: State, fault: str | None = None) -> None:
        # MLflow comes first: until the record says otherwise, a rerun takes the trial up again.
        self.run.close_trial(self.trackers.pop(trial.number), state, trial.score, fault)
        trial.state, trial.fault, trial.ended = state, fault, now()
        trial.save(self.job.folder)
        drop_checkpoint(trial, self.job.folder)
        if best := winner(self.trials):
            self.run.log_best(best.score, self._closed())
        console.print(f"Trial {trial.number} {state}: {fault or f'PSNR {trial.score:.2f} dB'}")
        self._show("")

    def _closed(self) -> int:
        return sum(trial.state != "running" for trial in self.trials)

    def _show(self, note: str) -> None:
        best = winner(self.trials)
        self.bar(self._closed(), f"best {best.score:.2f} dB  {note}" if best else note)
