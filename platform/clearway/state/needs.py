"""Which cached datasets the unfinished runs and sweeps still need."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from pydantic import BaseModel

from clearway import storage
from clearway.datasets.records import read_record
from clearway.training.runs import FORMAT_VERSION, RECORD, Run
from clearway_models.errors import ClearwayError

WINNER, TRIAL = "best.yaml", "trial.json"
NEWEST_TRIAL = 1  # A sweep in a newer format counts as unfinished.


class TrialState(BaseModel):
    state: str


class Work(NamedTuple):
    """A run or a sweep."""

    name: str
    finished: bool
    dataset: Any = None  # A fingerprint, if its record can be read.
    recorded: float = float("inf")


def _sweep_finished(folder: str, files: Iterable[str]) -> bool:
    """It has named a winner, and has not been extended since."""
    if WINNER not in files:
        return False
    concluded = storage.modified(storage.join(folder, WINNER))
    trials = [storage.join(folder, name) for name in files if name.endswith(f"/{TRIAL}")]
    return all(
        storage.modified(uri) <= concluded
        and read_record(uri, TrialState, "trial", NEWEST_TRIAL).state != "running"
        for uri in trials
    )


def read_work(root: str, name: str, files: Iterable[str]) -> Work:
    folder = storage.join(root, name)
    record = storage.join(folder, RECORD)
    try:
        run = read_record(record, Run, "run", FORMAT_VERSION)
        finished = _sweep_finished(folder, files) if name.startswith("sweeps/") else bool(run.model)
        return Work(name, finished, run.settings.get("dataset"), storage.modified(record))
    except ClearwayError:
        return Work(name, finished=False)


def needed_by(
    fingerprint: str, made: float, unfinished: Iterable[Work], cached: Iterable[str]
) -> str | None:
    """Why this dataset must stay, if it must.

    A run that validates on real pairs records a fingerprint of both, which matches no dataset.
    Such a run may need any that is older than its record.
    """
    for work in sorted(unfinished, key=lambda work: work.dataset != fingerprint):
        if work.dataset == fingerprint:
            return f"{work.name} needs it"
        if work.dataset not in cached and made <= work.recorded:
            return f"{work.name} may need it"
    return None
