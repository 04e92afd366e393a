"""A video is written under a name that says `partial`, and takes its own only once it is whole."""

import errno
import os
import tempfile
from collections.abc import Callable
from itertools import count
from pathlib import Path

from clearway.runtime import storage
from clearway_models.errors import ClearwayError


class Draft:
    """`path` is the local file to write. For a bucket it is in the state folder until uploaded."""

    def __init__(self, destination: str, overwrite: bool) -> None:
        self.destination, self.overwrite = destination, overwrite
        self.local = storage.is_local(destination)
        if self.local:
            with storage.naming(destination):
                Path(storage.absolute(destination)).parent.mkdir(parents=True, exist_ok=True)
                self.place = self._first_free(_claim)
            self.path = Path(storage.absolute(self.place))
        else:
            # Not a temporary folder: this may become the only copy of a recording.
            uploads = storage.home() / "uploads"
            with storage.naming(str(uploads)):
                uploads.mkdir(parents=True, exist_ok=True)
                self.path = Path(tempfile.mkdtemp(dir=uploads), destination.rpartition("/")[2])
            self.place = str(self.path)

    def publish(self) -> None:
        """Give the file its own name. If that fails, it is still at `place`."""
        if not self._move(self.destination, self.overwrite):
            cause = "something else has just written it, and --overwrite was not given"
            raise ClearwayError(f"{self.destination}: {cause}")

    def keep(self) -> None:
        """Leave the file beside its destination, under a partial name."""
        if not self.local:
            self._first_free(lambda name: self._move(name, replace=False))

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)
        if not self.local:
            self.path.parent.rmdir()

    def _first_free(self, take: Callable[[str], bool]) -> str:
        """An earlier partial file may be another run's, a recording's only copy, or the input."""
        stem, suffix = os.path.splitext(self.destination)
        names = (f"{stem}.partial{f'-{n}' if n > 1 else ''}{suffix}" for n in count(1))
        return next(filter(take, names))

    def _move(self, target: str, replace: bool) -> bool:
        if self.local:
            with storage.naming(target):
                with self.path.open("rb+") as file:
                    os.fsync(file.fileno())
                if not (replace or _claim(target)):
                    return False
                self.path.replace(storage.absolute(target))
        elif _upload(target, self.path, replace):
            self.discard()
        else:
            return False
        self.place = target
        return True


def _claim(name: str) -> bool:
    """Of any number of processes, one gets a name."""
    try:
        Path(storage.absolute(name)).touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


@storage.patient
def _upload(uri: str, file: Path, replace: bool) -> bool:
    """False if the name is taken."""
    with storage.naming(uri):
        system, path = storage.filesystem(uri)
        if not replace and system.exists(path):  # Spares sending it all to be refused.
            return False
        try:
            system.put_file(str(file), path, **({} if replace else {"mode": "create"}))
        except OSError as error:
            if not replace and system.exists(path):
                return False
            if replace or error.errno != errno.ENOSYS:
                raise
            system.put_file(str(file), path)  # This store has no conditional writes.
    return True
