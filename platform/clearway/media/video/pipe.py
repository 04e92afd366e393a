"""Standard output or a FIFO, to which a video is written as it is made."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from clearway.media.video import source as sources
from clearway.runtime import storage
from clearway_models.errors import ClearwayError


@dataclass(frozen=True)
class Pipe:
    descriptor: int
    suffix: str = ""

    def __str__(self) -> str:
        """FFmpeg's name for it."""
        return f"pipe:{self.descriptor}"


@contextmanager
def open_pipe(destination: str) -> Iterator[Pipe]:
    """Waits for a FIFO's reader. Ctrl-C could not end that wait if FFmpeg did it."""
    target = 1 if destination == storage.STDOUT else storage.absolute(destination)
    with storage.naming(destination):
        file = open(target, "wb", closefd=destination != storage.STDOUT)  # noqa: SIM115
    with file:
        if file.isatty():
            raise ClearwayError(f"{destination}: is a terminal; pipe the video to a program")
        sys.stdout.flush()
        yield Pipe(file.fileno(), sources.suffix(destination))
