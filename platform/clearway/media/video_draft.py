"""A video is written under a name that says `partial`, and takes its own only once it is whole."""

import os
import tempfile
from itertools import count
from pathlib import Path

from clearway import storage


class Draft:
    """`path` is the local file to write. For a bucket it is temporary, and is uploaded."""

    def __init__(self, destination: str) -> None:
        self.destination = destination
        stem, suffix = os.path.splitext(destination)
        # An earlier partial file may be the only copy of a recording, or this run's input.
        names = (f"{stem}.partial{f'-{n}' if n > 1 else ''}{suffix}" for n in count(1))
        self.partial = next(name for name in names if not storage.exists(name))
        with storage.naming(destination):
            if storage.is_local(destination):
                self.path = Path(storage.absolute(self.partial))
                self.path.parent.mkdir(parents=True, exist_ok=True)
            else:
                self.path = Path(tempfile.mkdtemp(prefix="clearway-"), f"video.partial{suffix}")
            self.path.touch(exist_ok=False)

    def publish(self, *, whole: bool) -> str:
        """Put the file in its place, and return that."""
        target = self.destination if whole else self.partial
        with storage.naming(target):
            if storage.is_local(target):
                with self.path.open("rb+") as file:
                    os.fsync(file.fileno())
                self.path.replace(storage.absolute(target))
            else:
                system, path = storage.filesystem(target)
                system.put_file(str(self.path), path)
                self.discard()
        return target

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)
        if not storage.is_local(self.destination):
            self.path.parent.rmdir()
