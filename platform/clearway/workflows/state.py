"""Lists the state folder, and frees what can be made again or is no longer read."""

import os
import re
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from clearway.datasets.manifest import MANIFEST, read_manifest
from clearway.runtime import local_files, scratch, storage
from clearway.runtime.records import read_record
from clearway.sweeps.trials import BEST_RECIPE, read_trial, trial_files
from clearway.training.checkpoints import CHECKPOINT
from clearway.training.lease import LEASE, STALE_SECONDS
from clearway.training.runs import FORMAT_VERSION, RECORD, Run
from clearway.workflows.restore import receipts
from clearway_models.errors import ClearwayError


class Work(NamedTuple):
    """A run or a sweep."""

    name: str
    finished: bool
    dataset: Any = None  # A fingerprint, if its record can be read.
    recorded: float = float("inf")


def _sweep_finished(folder: str, files: Iterable[str]) -> bool:
    """It has named a winner, and has not been extended since."""
    if BEST_RECIPE not in files:
        return False
    concluded = storage.modified(storage.join(folder, BEST_RECIPE))
    return all(
        storage.modified(uri) <= concluded and read_trial(uri).state != "running"
        for uri in trial_files(folder)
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


BY_NAME = ("datasets", "runs", "sweeps")
CACHED = re.compile(r"datasets/[0-9a-f]{16}")
UNFINISHED_DATASET_SECONDS = 24 * 3600  # Until then it may be under way, or about to be resumed.
Files = dict[str, int]


@dataclass(frozen=True)
class Entry:
    name: str
    size: int
    note: str = ""
    freeable: int = 0
    remove: tuple[str, ...] = ()  # In this order.


def _groups(root: str) -> dict[str, Files]:
    groups: dict[str, Files] = defaultdict(dict)
    for file, size in (storage.list_files(root) if storage.exists(root) else {}).items():
        parts = file.split("/")
        depth = 2 if parts[0] in BY_NAME else 1
        groups["/".join(parts[:depth])]["/".join(parts[depth:])] = size
    return groups


def _work(root: str, work: Work, files: Files) -> Entry:
    size = sum(files.values())
    if work.finished and CHECKPOINT in files:
        checkpoint = (storage.join(root, work.name, CHECKPOINT),)
        return Entry(
            work.name, size, "finished; its checkpoint can go", files[CHECKPOINT], checkpoint
        )
    return Entry(work.name, size, "finished" if work.finished else "unfinished")


def _datasets(root: str, groups: dict[str, Files], unfinished: Sequence[Work]) -> Iterator[Entry]:
    fingerprints = {}
    for name in groups:
        with suppress(ClearwayError):
            fingerprints[name] = read_manifest(storage.join(root, name)).fingerprint
    for name, files in groups.items():
        folder, size = storage.join(root, name), sum(files.values())
        linked = storage.is_local(root) and os.path.islink(folder)
        reason: str | None
        if linked or not CACHED.fullmatch(name):
            reason = "put here by you"
        elif name in fingerprints:
            made = storage.modified(storage.join(folder, MANIFEST))
            reason = needed_by(fingerprints[name], made, unfinished, fingerprints.values())
        elif MANIFEST in files:
            reason = "its manifest cannot be read"
        else:
            newest = max(storage.modified(storage.join(folder, file)) for file in files)
            recent = time.time() - newest < UNFINISHED_DATASET_SECONDS
            reason = "may be being simulated" if recent or unfinished else None
        if reason:
            yield Entry(name, size, reason)
        else:  # The manifest goes first, so that what an interruption leaves is no dataset.
            first = (storage.join(folder, MANIFEST),) if MANIFEST in files else ()
            yield Entry(name, size, "no unfinished run needs it", size, (*first, folder))


def _size_on_disk(folder: Path) -> int:
    """Links count as themselves: a private Ray's home is made of links into the user's."""
    files = (Path(inner, name) for inner, _, names in os.walk(folder) for name in names)
    return sum(file.lstat().st_size for file in files)


def _temporary(root: str) -> Iterator[Entry]:
    folders = [folder for folder, _, _ in os.walk(root)] if storage.is_local(root) else []
    partial = [file for folder in folders for file in local_files.partial_writes(folder)]
    size = sum(file.stat().st_size for file in partial)
    size += sum(map(_size_on_disk, abandoned := scratch.abandoned().values()))
    if partial or abandoned:
        yield Entry("temporary files", size, "left by killed commands", size, (*map(str, partial),))


def _receipts() -> Iterator[Entry]:
    orphaned = [*receipts.orphaned()]
    if size := sum(file.stat().st_size for file in orphaned):
        folders = (*{str(file.parent) for file in orphaned},)
        yield Entry("old receipts", 0, "their outputs are gone", size, folders)


def take_inventory() -> list[Entry]:
    root = storage.state_root()
    groups = _groups(root)
    datasets = {name: groups.pop(name) for name in [*groups] if name.startswith("datasets/")}
    works = [
        read_work(root, name, files)
        for name, files in groups.items()
        if name.startswith(BY_NAME) and RECORD in files
    ]
    entries = [_work(root, work, groups.pop(work.name)) for work in works]
    entries += _datasets(root, datasets, [work for work in works if not work.finished])
    entries += [Entry(name, sum(files.values())) for name, files in groups.items()]
    return [*sorted(entries, key=lambda entry: entry.name), *_temporary(root), *_receipts()]


def _anything_running(root: str) -> bool:
    """Here by its lock, or on another machine by its lease."""
    locks = (storage.home() / "locks").glob("[0-9a-f]" * 16)
    with storage.naming(root):
        system, path = storage.filesystem(root)
        leases = [each for kind in BY_NAME for each in system.glob(f"{path}/{kind}/*/{LEASE}")]
        renewed = max((system.modified(each).timestamp() for each in leases), default=0)
    return any(map(scratch.is_held, locks)) or time.time() - renewed < STALE_SECONDS


def free(entries: Sequence[Entry]) -> None:
    # A run that has only just begun has no record yet to say what it needs.
    if _anything_running(storage.state_root()):
        raise ClearwayError("a run or sweep is going on; nothing is freed until it ends")
    for uri in (uri for entry in entries for uri in entry.remove):
        storage.remove_all(uri)
    scratch.remove_abandoned()
