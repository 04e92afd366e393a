"""Temporary folders that a later command removes, if their own was killed before it could."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from clearway.runtime import storage

OURS = ("clearway-", "session_")  # The second is a private Ray's.


def is_held(lock: Path) -> bool:
    """Whether a living process holds this file lock."""
    try:
        with FileLock(lock, timeout=0):
            return False
    except Timeout:
        return True


def abandoned() -> dict[Path, Path]:
    """Each folder whose owner has died, by the note that names it."""
    found = {}
    for note in (storage.home() / "scratch").glob("*.path"):
        with suppress(OSError):  # Its owner has just finished.
            folder = Path(os.fsdecode(note.read_bytes()))
            if folder.name.startswith(OURS) and not is_held(note.with_suffix(".lock")):
                found[note] = folder
    return found


def _remove(note: Path, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    note.unlink(missing_ok=True)
    note.with_suffix(".lock").unlink(missing_ok=True)


def remove_abandoned() -> None:
    for note, folder in abandoned().items():
        _remove(note, folder)


@contextmanager
def owning(folder: str) -> Iterator[str]:
    """`folder` goes when the context ends, or failing that, when another such context begins."""
    note = storage.home() / "scratch" / f"{uuid.uuid4().hex}.path"
    lock = FileLock(note.with_suffix(".lock"))
    with storage.naming(str(note.parent)):
        note.parent.mkdir(parents=True, exist_ok=True)
        remove_abandoned()
        lock.acquire()
        storage.write_bytes(str(note), os.fsencode(folder))
    try:
        yield folder
    finally:
        lock.release()
        _remove(note, Path(folder))


@contextmanager
def scratch_folder() -> Iterator[str]:
    """In place of `tempfile.TemporaryDirectory`."""
    with owning(tempfile.mkdtemp(prefix=OURS[0])) as folder:
        yield folder
