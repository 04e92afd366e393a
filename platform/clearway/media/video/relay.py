"""Puts H.264 that is already encoded into a file or sends it to a server.

PyAV holds Python's lock while it connects and disconnects, so a server that hangs would stop every
thread. `Relay` therefore does its sending in a process of its own, which runs this module.
"""

import pickle
import subprocess
import sys
from contextlib import suppress
from fractions import Fraction
from typing import IO, NamedTuple, cast

import av

from clearway.media.video import source as sources
from clearway.media.video.input import cause_of, publishing_options
from clearway_models.errors import ClearwayError

MILLISECOND = Fraction(1, 1000)


class Chunk(NamedTuple):
    """One encoded frame. A key frame carries all that a decoder needs to start."""

    data: bytes
    milliseconds: int
    duration: int
    key: bool
    size: tuple[int, int]


class Muxer:
    """Its time starts at `first`, which must be a key frame, and must still be written."""

    def __init__(self, target: str, format: str, options: dict[str, str], first: Chunk) -> None:
        self._container = av.open(target, "w", format, container_options=options)
        self._origin, (width, height) = first.milliseconds, first.size
        self._stream = self._container.add_mux_stream(
            "h264", width=width, height=height, time_base=MILLISECOND
        )

    def write(self, chunk: Chunk) -> None:
        packet = av.Packet(chunk.data)
        packet.stream, packet.time_base, packet.is_keyframe = self._stream, MILLISECOND, chunk.key
        packet.pts = packet.dts = chunk.milliseconds - self._origin
        packet.duration = chunk.duration
        self._container.mux(packet)

    def close(self) -> None:
        self._container.close()


class Relay:
    """Connects at the first chunk, and after a failure or `disconnect` at the next."""

    def __init__(self, address: str) -> None:
        self._address = address  # It goes through the pipe: others can read a command line.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def write(self, chunk: Chunk) -> None:
        self._call(chunk)

    def disconnect(self) -> None:
        self._call(None)

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        with suppress(OSError), self._process:
            self.kill()

    def _call(self, chunk: Chunk | None) -> None:
        try:
            _send((self._address, chunk), cast(IO[bytes], self._process.stdin))
            cause = pickle.load(cast(IO[bytes], self._process.stdout))
        except (OSError, EOFError):
            cause = "the sending process ended"
        if cause:
            raise ClearwayError(f"{sources.label(self._address)}: cannot publish: {cause}")


def _send(message: object, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def _relay() -> None:
    """Ends with EOFError when its parent does, since the pipe then closes."""
    muxer = None
    while True:
        (address, chunk), cause = pickle.load(sys.stdin.buffer), None
        try:
            if chunk:
                format = sources.PUBLISH_MUXERS[sources.scheme(address)]
                muxer = muxer or Muxer(address, format, publishing_options(address), chunk)
                muxer.write(chunk)
        except (av.FFmpegError, OSError) as error:
            cause = cause_of(error)
        _send(cause, sys.stdout.buffer)
        if muxer and (cause or not chunk):
            with suppress(av.FFmpegError, OSError):
                muxer.close()
            muxer = None


if __name__ == "__main__":
    _relay()
