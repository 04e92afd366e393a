"""Decodes a file, a camera or a stream. Damage stops a file; a live source carries on."""

from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from typing import Any

import av
from av.container import InputContainer
from av.stream import Disposition

from clearway import storage
from clearway.media import video_source
from clearway.media.video_clock import Clock, timecode
from clearway_models.errors import ClearwayError

MAX_FRAME_PIXELS = 8192 * 4320
TIMEOUT_SECONDS = 10.0
USUAL_RATE = Fraction(25)
# Frames pile up while FFmpeg studies a stream, by default for five seconds.
STREAM_OPTIONS = {"analyzeduration": "1000000", "rtsp_flags": "prefer_tcp", "tls_verify": "1"}


class Damage(Exception):
    """Bad data that FFmpeg flags or logs, but raises nothing for."""


def cause_of(error: Exception) -> str:
    """Why FFmpeg failed. Its full message would quote the URL, password and all."""
    if isinstance(error, av.ExitError):
        return f"no data for {TIMEOUT_SECONDS:g} seconds"
    return getattr(error, "strerror", None) or str(error)


@contextmanager
def open_video(source: str) -> Iterator["VideoReader"]:
    name = video_source.label(source)
    # Demuxers skip over damage and only log it, so the log must be on, and complete.
    av.logging.set_level(av.logging.get_level() or av.logging.ERROR)
    av.logging.set_skip_repeated(False)
    with ExitStack() as stack:
        try:
            with av.logging.Capture() as logs:
                container = stack.enter_context(_open_container(source, stack))
        except (av.FFmpegError, ValueError) as error:
            raise ClearwayError(f"{name}: cannot be read as video: {cause_of(error)}") from None
        yield VideoReader(container, source, logs)


def _open_container(source: str, stack: ExitStack) -> InputContainer:
    settings: dict[str, Any] = {"mode": "r", "metadata_errors": "replace"}
    if camera := video_source.camera(source):
        return av.open(camera[1], format=camera[0], timeout=TIMEOUT_SECONDS, **settings)
    if video_source.is_url(source):
        return av.open(source, options=STREAM_OPTIONS, timeout=TIMEOUT_SECONDS, **settings)
    if storage.is_local(source):
        return av.open(storage.absolute(source), **settings)
    with storage.naming(source):
        system, path = storage.filesystem(source)
        return av.open(stack.enter_context(system.open(path, "rb")), **settings)


class VideoReader:
    """`frames` yields the pictures, and leaves the sound that it passes in `audio_packets`."""

    def __init__(self, container: InputContainer, source: str, logs: list[Any]) -> None:
        self.container, self.name = container, video_source.label(source)
        films = [
            s for s in container.streams.video if Disposition.attached_pic not in s.disposition
        ]
        if not films or films[0].codec_context is None:
            raise ClearwayError(f"{self.name}: has no video stream that can be decoded")
        self.stream = films[0]
        if self.stream.width * self.stream.height > MAX_FRAME_PIXELS:
            size = f"{self.stream.width}x{self.stream.height}"
            raise ClearwayError(f"{self.name}: frames of {size} are past the limit of 8192x4320")
        self.stream.thread_type = "AUTO"
        self.time_base = self.stream.time_base or 1 / USUAL_RATE
        self.rate = self.stream.guessed_rate or USUAL_RATE
        scheme = video_source.scheme(source)
        self.live = (
            scheme in video_source.STREAM_SCHEMES
            or (scheme in video_source.WEB_SCHEMES and container.duration is None)
            or video_source.camera(source) is not None
        )
        # A live source's clock started long ago; its recording starts at zero.
        self.origin = Fraction(container.start_time or 0, av.time_base) * self.live
        self.audio_streams = [s for s in container.streams.audio if s.codec_context is not None]
        self.audio_packets: deque[av.Packet] = deque()
        self.damaged = 0  # Faults passed over in a live source.
        self._clock = Clock(self.time_base, self.origin)
        self._opening_logs = logs

    @property
    def expected_frames(self) -> int | None:
        seconds = (self.container.duration or 0) / av.time_base
        return None if self.live else self.stream.frames or round(seconds * self.rate) or None

    def frames(self) -> Iterator[av.VideoFrame]:
        try:
            for packet in self._packets():
                if packet.stream is self.stream:
                    yield from self._decoded(packet)
                elif packet.size:
                    self.audio_packets.append(packet)
        except (av.FFmpegError, Damage, OSError) as error:
            first = 0 if self.live else self.stream.start_time or 0
            time = timecode(float((self._clock.end - first) * self.time_base))
            what = "lost" if self.live else "damaged"
            raise ClearwayError(f"{self.name}: {what} at {time}: {cause_of(error)}") from None
        if self._clock.last is None:
            raise ClearwayError(f"{self.name}: holds no frames")

    def _packets(self) -> Iterator[av.Packet]:
        packets = self.container.demux(self.stream, *self.audio_streams)
        while True:
            with av.logging.Capture() as logs:
                packet = next(packets, None)
            self._check_demuxer(logs)
            if packet is None:
                return
            if packet.is_corrupt:
                self._fault(Damage("a packet is incomplete"))
            yield packet

    def _check_demuxer(self, logs: list[Any]) -> None:
        for level, sender, message in logs:
            if level <= av.logging.ERROR and sender == self.container.format.name:
                self._fault(Damage(message.strip()))

    def _decoded(self, packet: av.Packet) -> Iterator[av.VideoFrame]:
        try:
            frames = self.stream.decode(packet)
        except av.InvalidDataError as error:
            self._fault(error)
            return
        for frame in frames:
            if frame.is_corrupt:
                self._fault(Damage("a frame is incomplete"))
            frame.duration = frame.duration or max(1, round(1 / (self.rate * self.time_base)))
            frame.pts = self._clock.stamp(frame.best_effort_timestamp, frame.duration)
            frame.time_base = self.time_base
            yield frame

    def _fault(self, error: Exception) -> None:
        if not self.live:
            raise error
        self.damaged += 1
