"""A camera's frames for as long as it is served, through dropouts, stalls and damage."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import av

from clearway.media.video import source as sources
from clearway.media.video.clock import seconds_of
from clearway.media.video.reader import CLOSED, PLAYLISTS, VideoReader, open_video
from clearway.runtime.threads import CATCH_UP, paced
from clearway.serving.threads import Backoff, Inbox, explain, started
from clearway_models.errors import ClearwayError

LATE_SECONDS = 1.5  # Once decoding is this far behind, it skips to a fresh key frame.
NO_PICTURE_SECONDS = 20.0  # Data that long without a picture calls for a new connection.
MOST_PACKETS = 1000
ONE_THREAD_PIXELS = 1920 * 1088  # Each further decoding thread would hold a frame back.


class Shot(NamedTuple):
    frame: av.VideoFrame
    seconds: float  # Rises at the source's pace, across connections too.
    arrived: float  # On this machine's monotonic clock.
    rate: float  # The frames a second that are to be expected.
    aspect: float  # Of a pixel.


class Feed:
    """Calls `deliver` with at most `rate` frames a second. A file plays in real time, and loops."""

    def __init__(
        self,
        source: str,
        rate: float | None,
        deliver: Callable[[Shot], None],
        stop: threading.Event,
    ) -> None:
        self.source, self.rate, self.deliver, self.stop = source, rate, deliver, stop
        self.error: str | None = None  # Why it is down.
        self.live = False
        self.dropped = self.damaged = self.failures = 0
        self._seconds = self._due = 0.0
        self._arrived = self._decoded = time.monotonic()
        self._backoff = Backoff()

    def run(self) -> None:
        while not self.stop.is_set():
            began = time.monotonic()
            try:
                with open_video(self.source) as reader:
                    frames = self._play(reader)
                if not self.stop.is_set() and (reader.live or not frames):
                    raise ClearwayError(f"{reader.name}: {CLOSED if frames else 'no frames came'}")
            except Exception as error:
                self.error = explain(error, sources.label(self.source))
                self.failures += 1
                self.stop.wait(self._backoff.pause())
            else:
                # An address that gives one picture is asked once a second, or at `rate`.
                period = 1 / (self.rate or 1) if frames == 1 else frames / float(reader.rate)
                self.stop.wait(min(began + period - time.monotonic(), 1 / (self.rate or 1)))

    def _play(self, reader: VideoReader) -> int:
        self.live = reader.live
        decoder = reader.stream.cctx
        if decoder.width * decoder.height <= ONE_THREAD_PIXELS:
            decoder.thread_count = 1
        # Reading has its own thread, so that a backlog shows here and not in the network's buffers.
        inbox: Inbox[tuple[float, av.Packet] | Exception] = Inbox(MOST_PACKETS)
        ended = threading.Event()
        reading = started("read", lambda: _read(reader, inbox, ended))
        frames, previous, damaged = 0, None, self.damaged
        try:
            for frame in reader.frames_of(self._timely(reader, inbox)):
                frames, self.error, self.damaged = frames + 1, None, damaged + reader.faults
                if frames == 2 * int(reader.rate) + 2:
                    self._backoff.reset()
                seconds = seconds_of(frame)
                self._pass_on(reader, frame, None if previous is None else seconds - previous)
                previous = seconds
        except Exception as error:
            self.error = explain(error, reader.name)  # Closing may take a while.
            raise
        finally:
            ended.set()
            reading.join()
        return frames

    def _timely(
        self, reader: VideoReader, inbox: Inbox[tuple[float, av.Packet] | Exception]
    ) -> Iterator[av.Packet]:
        began, skipping = time.monotonic(), False
        while not self.stop.is_set():
            item, now = inbox.take(), time.monotonic()
            if isinstance(item, EOFError):
                return
            if isinstance(item, Exception):
                raise item
            if now - max(began, self._decoded) > NO_PICTURE_SECONDS:
                raise ClearwayError(f"{reader.name}: no picture for {NO_PICTURE_SECONDS:g} seconds")
            if item:
                self._arrived, packet = item
                late = now - self._arrived > LATE_SECONDS
                skipping = late or (skipping and not packet.is_keyframe)
                if skipping:
                    self.dropped += 1
                else:
                    yield packet

    def _pass_on(self, reader: VideoReader, frame: av.VideoFrame, step: float | None) -> None:
        now = time.monotonic()
        waited, self._decoded = now - self._decoded, now
        if step is None or step > waited + 1:  # A new connection, or a clock that jumped.
            step = waited
        self._seconds += step
        if self.rate:
            if self._seconds + step / 2 < self._due:
                return
            self._due = max(self._due, self._seconds - 0.5 / self.rate) + 1 / self.rate
        rate = min(float(reader.rate), self.rate or math.inf)
        aspect = float(reader.stream.sample_aspect_ratio or 1)
        self.deliver(Shot(frame, self._seconds, self._arrived, rate, aspect))


def _read(
    reader: VideoReader, inbox: Inbox[tuple[float, av.Packet] | Exception], ended: threading.Event
) -> None:
    def seconds(numbered: tuple[int, av.Packet]) -> float:
        number, packet = numbered
        return float(number / reader.rate if packet.dts is None else packet.dts * reader.time_base)

    def pictures() -> Iterator[av.Packet]:
        for packet in reader.packets:
            if ended.is_set():
                return
            if packet.stream is reader.stream and packet.size:
                yield packet

    packets: Iterator[tuple[int, av.Packet]] = enumerate(pictures())
    if not reader.live or reader.container.format.name in PLAYLISTS:
        packets = paced(packets, seconds, CATCH_UP if reader.live else 1)
    try:
        for _, packet in packets:
            inbox.put((time.monotonic(), packet))
        inbox.put(EOFError())
    except Exception as error:
        inbox.put(error)
