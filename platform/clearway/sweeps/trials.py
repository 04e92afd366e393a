"""A sweep's record: one JSON file for each trial, replaced whole, on a disk or an object store."""

from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from clearway.runtime import storage
from clearway.runtime.records import read_record
from clearway.sweeps.space import Dimension
from clearway.training.checkpoints import CHECKPOINT, PICTURES
from clearway_models.errors import ClearwayError

FORMAT_VERSION = 1
RECORD, BEST_RECIPE = "trial.json", "best.yaml"
BASELINE = 0  # The number of the trial that has the recipe's own settings.

State = Literal["running", "complete", "pruned", "failed"]


def now() -> datetime:
    return datetime.now(UTC)


class Trial(BaseModel):
    format: Literal["trial"] = "trial"
    version: int = FORMAT_VERSION
    number: int
    state: State = "running"  # So too while the sweep is interrupted.
    point: dict[str, Any]
    dimensions: dict[str, Dimension]
    scores: dict[int, float] = Field(default_factory=dict)  # The best PSNR so far, at each round.
    fault: str | None = None
    started: datetime = Field(default_factory=now)
    ended: datetime | None = None
    training_seconds: float = 0  # From its first step to its last, validation included.

    @property
    def score(self) -> float | None:
        return max(self.scores.values(), default=None)

    def save(self, sweep: str) -> None:
        uri = storage.join(trial_folder(sweep, self.number), RECORD)
        storage.write_bytes(uri, self.model_dump_json(indent=1).encode())

    def tidy(self, sweep: str) -> None:
        """A closed trial never resumes, and MLflow has its pictures."""
        for name in (CHECKPOINT, PICTURES):
            storage.remove_all(storage.join(trial_folder(sweep, self.number), name))


def trial_folder(sweep: str, number: int) -> str:
    return storage.join(sweep, "trials", f"{number:04d}")


def unfinished(trials: list[Trial], budget: int) -> int:
    return max(0, budget - len(trials)) + sum(trial.state == "running" for trial in trials)


def sweeps_root() -> str:
    return storage.join(storage.state_root(), "sweeps")


def trial_files(folder: str) -> list[str]:
    """The record of every trial below `folder`."""
    names = storage.list_files(folder) if storage.exists(folder) else {}
    return [storage.join(folder, name) for name in names if name.endswith(f"/{RECORD}")]


def read_trial(uri: str) -> Trial:
    return read_record(uri, Trial, "trial", FORMAT_VERSION)


def read_trials(sweep: str) -> list[Trial]:
    """In order, so that a trial's number is its index."""
    trials = sorted(map(read_trial, trial_files(sweep)), key=lambda trial: trial.number)
    for number, trial in enumerate(trials):
        if trial.number != number:
            raise ClearwayError(f"{sweep}: the {RECORD} of trial {number} is missing")
    return trials


def winner(trials: list[Trial]) -> Trial | None:
    """The best of those that ran to the end. A tie goes to the earlier."""
    complete = [trial for trial in trials if trial.state == "complete"]
    return max(complete, key=lambda trial: max(trial.scores.values()), default=None)
