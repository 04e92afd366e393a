"""Decodes a file, a camera or a stream. Damage stops a file; a live source carries on."""

import errno
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from fractions import Fraction

import av
from av.container import InputContainer
from av.format import Flags
from av.stream import Disposition

from clearway.media import video_source
from clearway.media.video_clock import Clock, timecode
from clearway.media.video_input import cause_of, demuxer_complaint, open_container
from clearway_models.errors import ClearwayError

MAX_WIDTH, MAX_HEIGHT = 8192, 4320
USUAL_RATE = Fraction(25)
SHORTFALL_SECONDS = 0.25  # Sound may outlast the picture by this much.


class BadContainer(Exception):
    """Damage around the frames, which FFmpeg flags or logs but raises nothing for."""


class BadFrame(Exception):
    """A frame that the decoder had to patch."""


@contextmanager
def open_video(source: str) -> Iterator["VideoReader"]:
    with ExitStack() as stack:
        try:
            with av.logging.Capture() as logs:
                container = open_container(source, stack)
        except (av.FFmpegError, ValueError) as error:
            name = video_source.label(source)
            raise ClearwayError(f"{name}: cannot be read as video: {cause_of(error)}") from None
        yield VideoReader(container, source, demuxer_complaint(container, logs))


class VideoReader:
    """`frames` yields the pictures, and leaves the sound that it passes in `audio_packets`."""

    def __init__(self, container: InputContainer, source: str, complaint: str | None) -> None:
        self.container, self.name = container, video_source.label(source)
        films = [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]
        if not films or films[0].codec_context is None:
            raise ClearwayError(f"{self.name}: has no video stream that can be decoded")
        self.stream = films[0]
        if self.stream.width * self.stream.height > MAX_WIDTH * MAX_HEIGHT:
            raise ClearwayError(
                f"{self.name}: frames of {self.stream.width}x{self.stream.height} "
                f"are past the limit of {MAX_WIDTH}x{MAX_HEIGHT}"
            )
        self.stream.thread_type = "AUTO"
        self.rate = self.stream.average_rate or self.stream.guessed_rate or USUAL_RATE
        scheme = video_source.scheme(source)
        self._on_web = scheme in video_source.WEB_SCHEMES
        self.live = (
            scheme in video_source.STREAM_SCHEMES
            or (self._on_web and container.duration is None)
            or video_source.camera(source) is not None
        )
        # Motion JPEG carries no times, and FFmpeg would assume its usual rate.
        self._timed_here = self.live and Flags.no_timestamps in Flags(container.format.flags)
        own_base = None if self._timed_here else self.stream.time_base
        self.time_base = own_base or Fraction(1, 1000)
        # A live source's clock started long ago; its recording starts at zero.
        self.origin = Fraction(container.start_time or 0, av.time_base) * self.live
        self.audio_streams = [s for s in container.streams.audio if s.codec_context is not None]
        self.audio_packets: deque[av.Packet] = deque()
        self.faults = 0  # Damage passed over in a live source.
        self.first_gap: str | None = None  # When the first frame is missing from an even rate.
        self._clock = Clock(self.time_base, self.origin)
        self._seconds = (container.duration or 0) / av.time_base
        # Opening reads ahead. A complaint from then is often harmless, unless frames are missing.
        self._complaint = None if self.live else complaint

    @property
    def expected_frames(self) -> int | None:
        return None if self.live else round(self._seconds * self.rate) or None

    def frames(self) -> Iterator[av.VideoFrame]:
        try:
            try:
                yield from self._frames()
            except BadContainer:
                with suppress(av.FFmpegError, BadFrame, BadContainer):
                    yield from self._decoded(None)  # The decoder still holds sound frames.
                raise
        except (av.FFmpegError, OSError, BadContainer, BadFrame) as error:
            what = "lost" if self.live else "damaged"
            when = timecode(self._elapsed())
            raise ClearwayError(f"{self.name}: {what} at {when}: {cause_of(error)}") from None
        if self._clock.last is None:
            raise ClearwayError(f"{self.name}: holds no frames")

    def _frames(self) -> Iterator[av.VideoFrame]:
        packets = self._packets()
        count = 0
        while True:
            with av.logging.Capture() as logs:
                packet = next(packets, None)
            if complaint := demuxer_complaint(self.container, logs):
                self._fault(BadContainer(complaint))
            if packet is None:
                break
            if packet.is_corrupt:
                self._fault(BadContainer("a packet is incomplete"))
            if packet.stream is self.stream:
                count += packet.size > 0 or packet.dts is not None
                yield from self._decoded(packet)
            elif packet.size:
                self.audio_packets.append(packet)
        if not self.live and self._ended_early(count):
            raise BadFrame(self._complaint or "the file ends before its last frame")

    def _packets(self) -> Iterator[av.Packet]:
        try:
            yield from self.container.demux(self.stream, *self.audio_streams)
        except OSError as error:
            # A web stream of no stated length ends by closing, which FFmpeg takes for a fault.
            if not (self.live and self._on_web and error.errno == errno.EIO):
                raise
            flush: av.Packet = av.Packet()
            flush.stream = self.stream
            yield flush

    def _ended_early(self, packets: int) -> bool:
        """A file cut between two packets reads cleanly, but its header knows better."""
        promised = self._seconds if self._complaint else 0
        if self.container.format.name == "avi":  # Its index is at the end, and so is lost.
            promised = float(self.stream.frames * self.time_base)
        short = self._elapsed() < promised - SHORTFALL_SECONDS
        return short or packets < len(self.stream.index_entries)

    def _decoded(self, packet: av.Packet | None) -> Iterator[av.VideoFrame]:
        try:
            frames = self.stream.decode(packet)
        except av.InvalidDataError as error:
            self._fault(error)
            return
        for frame in frames:
            if frame.is_corrupt:
                self._fault(BadFrame("a frame is incomplete"))
            if self._timed_here or not frame.duration:
                frame.duration = max(1, round(1 / (self.rate * self.time_base)))
            ticks = self._timestamp(frame)
            if self._clock.skipped(ticks) > frame.duration / 2:
                self._note_gap()
            frame.pts = self._clock.stamp(ticks, frame.duration)
            frame.time_base = self.time_base
            yield frame

    def _timestamp(self, frame: av.VideoFrame) -> int | None:
        if self._timed_here:
            ticks: int | None = round(time.monotonic() / self.time_base)
        elif self.container.format.name == "avi":
            ticks = frame.dts  # All that it stores. This is late by the decoder's delay.
        else:
            return frame.best_effort_timestamp
        if ticks is not None and self._clock.last is None:
            self._clock.offset = -ticks
        return ticks

    def _note_gap(self) -> None:
        if self._complaint:
            raise BadFrame(self._complaint)
        self.first_gap = self.first_gap or timecode(self._elapsed())

    def _elapsed(self) -> float:
        """Seconds from the first frame to the end of the latest."""
        return float((self._clock.end - self._clock.first) * self.time_base)

    def _fault(self, error: Exception) -> None:
        if not self.live:
            raise error
        self.faults += 1
