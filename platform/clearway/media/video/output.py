"""Where a video goes: a pipe, or a file whose name says `partial` until it is whole."""

import errno
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import av

from clearway.media.video import source as sources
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


@dataclass(frozen=True)
class Pipe:
    """Standard output, a FIFO or a server, which takes a video as it is made."""

    address: str = field(repr=False)  # As FFmpeg knows it.
    suffix: str = ""

    def __str__(self) -> str:
        return self.address


def is_pipe(destination: str) -> bool:
    return sources.is_server(destination) or storage.is_pipe(destination)


@contextmanager
def open_pipe(destination: str) -> Iterator[Pipe]:
    """Waits for a FIFO's reader. Ctrl-C could not end that wait if FFmpeg did it."""
    if sources.is_server(destination):
        yield Pipe(destination)
        return
    target = 1 if destination == storage.STDOUT else storage.absolute(destination)
    with storage.naming(destination):
        file = open(target, "wb", closefd=destination != storage.STDOUT)  # noqa: SIM115
    with file:
        if file.isatty():
            raise ClearwayError(f"{destination}: is a terminal; pipe the video to a program")
        sys.stdout.flush()
        yield Pipe(f"pipe:{file.fileno()}", sources.suffix(destination))


def playable_frames(path: Path) -> int:
    count = 0
    with suppress(av.FFmpegError, IndexError), av.open(path) as file:
        stream = file.streams.video[0]
        # Only the end can be torn, so only what follows the last key frame is decoded.
        last: list[av.Packet] = []
        with suppress(av.FFmpegError):
            for packet in file.demux(stream):
                if packet.is_keyframe:
                    count, last = count + len(last), []
                if packet.size:
                    last.append(packet)
        for each in [*last, None]:
            count += sum(not frame.is_corrupt for frame in stream.decode(each))
    return count
