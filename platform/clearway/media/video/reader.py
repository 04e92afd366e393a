"""Decodes a file, a camera or a stream. Damage stops a file; a live source carries on."""

import errno
import os
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from fractions import Fraction
from itertools import chain, islice

import av
from av.container import InputContainer
from av.format import Flags
from av.stream import Disposition

from clearway.media.video import source as sources
from clearway.media.video.clock import Clock, as_fraction, measured_rate, timecode
from clearway.media.video.fields import Deinterlacer
from clearway.media.video.input import cause_of, complaint_of, open_container
from clearway_models.errors import ClearwayError

MAX_WIDTH, MAX_HEIGHT = 8192, 4320
USUAL_RATE = Fraction(25)
CLOCK_RATE = 1000  # From here up, a stream's stated rate is that of its clock, not of its frames.
MEASURED_FRAMES, MEASURED_SECONDS = 8, 1  # At least, to measure a rate.
MOST_PACKETS_AHEAD = 500
CLOSED = "the source closed"
PLAYLISTS = ("hls", "dash")
SHORTFALL_SECONDS = 0.25  # Sound may outlast the picture by this much.


class BadContainer(Exception):
    """Damage around the frames, which FFmpeg flags or logs but raises nothing for."""


class BadFrame(Exception):
    """A frame that the decoder had to patch."""


def threads_within(frames: int) -> int:
    """As many threads as a codec would choose, but that it may hold only so many frames."""
    return max(1, min(frames, (os.cpu_count() or 1) * 3 // 2))


@contextmanager
def open_video(source: str) -> Iterator["VideoReader"]:
    with ExitStack() as stack:
        try:
            with av.logging.Capture() as logs:
                container = open_container(source, stack)
            reader = VideoReader(container, source, complaint_of(container.format.name, logs))
        except (av.FFmpegError, OSError, ValueError) as error:
            name, cause = sources.label(source), cause_of(error)
            if tls := complaint_of("tls", logs) or ("certificate" in cause and cause):
                cause = f"{tls.rstrip('.')}; to trust a certificate, set SSL_CERT_FILE to its file"
            raise ClearwayError(f"{name}: cannot be read as video: {cause}") from None
        yield reader


class VideoReader:
    """`frames` yields the pictures, and leaves the sound that it passes in `audio_packets`."""

    def __init__(self, container: InputContainer, source: str, complaint: str | None) -> None:
        self.container, self.name = container, sources.label(source)
        films = [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]
        if not films or films[0].cctx is None:
            raise ClearwayError(f"{self.name}: has no video stream that can be decoded")
        self.stream = films[0]
        decoder = self.stream.cctx
        if decoder.width * decoder.height > MAX_WIDTH * MAX_HEIGHT:
            raise ClearwayError(
                f"{self.name}: frames of {decoder.width}x{decoder.height} "
                f"are past the limit of {MAX_WIDTH}x{MAX_HEIGHT}"
            )
        scheme = sources.scheme(source)
        endless = container.format.name in PLAYLISTS or not container.size
        self.live = (
            scheme in sources.STREAM_SCHEMES
            or (scheme in sources.WEB_SCHEMES and container.duration is None and endless)
            or sources.camera(source) is not None
        )
        # Motion JPEG carries no times, and FFmpeg would assume its usual rate.
        self._timed_here = self.live and Flags.no_timestamps in Flags(container.format.flags)
        own_base = None if self._timed_here else as_fraction(self.stream.time_base)
        self.time_base = own_base or Fraction(1, 1000)
        self.origin = Fraction(0)  # The source's time that becomes zero. The first frame sets it.
        self.audio_streams = [s for s in container.streams.audio if s.cctx is not None]
        self.audio_packets: deque[av.Packet] = deque()
        self._forgiving = self.live
        self.faults = 0  # Damage passed over in a live source.
        self.first_gap: str | None = None  # When the first frame is missing from an even rate.
        self.deinterlacer = Deinterlacer()
        self._clock = Clock(self.time_base)
        self.packets: Iterator[av.Packet] = container.demux(self.stream, *self.audio_streams)
        self._first_key: int | None = None  # The decoding time of the first key frame.
        self._starts_midway = False  # Frames come before that one, and may not be decodable.
        self.rate = self._frame_rate()
        decoder.thread_type = "AUTO"
        if self.live:  # Each thread holds a frame back.
            decoder.thread_count = threads_within(int(self.rate / 4))
        self._seconds = (container.duration or 0) / av.time_base
        # Opening reads ahead. A complaint from then is often harmless, unless frames are missing.
        self._complaint = None if self.live else complaint

    @property
    def expected_frames(self) -> int | None:
        return None if self.live else round(self._seconds * self.rate) or None

    def frames(self) -> Iterator[av.VideoFrame]:
        return self.deinterlacer(self._stored_frames())

    def frames_of(self, packets: Iterable[av.Packet]) -> Iterator[av.VideoFrame]:
        """For a caller that draws `self.packets` itself, and may skip some. Passes over damage."""
        self._forgiving, self._complaint = True, None
        decoded = (frame for each in chain(packets, [None]) for frame in self._decoded(each))
        return self.deinterlacer(decoded)

    def _frame_rate(self) -> Fraction:
        stated = as_fraction(self.stream.average_rate or self.stream.guessed_rate)
        if not self.live or self._timed_here or (stated and stated < CLOCK_RATE):
            return stated or USUAL_RATE
        ahead, ticks = [], []
        for packet in islice(self.packets, MOST_PACKETS_AHEAD):
            ahead.append(packet)
            if packet.stream is self.stream and packet.pts is not None:
                ticks.append(packet.pts)
                seconds = (max(ticks) - min(ticks)) * self.time_base
                if len(ticks) >= MEASURED_FRAMES and seconds >= MEASURED_SECONDS:
                    break
        self.packets = chain(ahead, self.packets)
        return measured_rate(ticks, self.time_base) or USUAL_RATE

    def _stored_frames(self) -> Iterator[av.VideoFrame]:
        try:
            try:
                yield from self._frames()
            except (BadContainer, OSError, av.ExitError):
                with suppress(av.FFmpegError, BadFrame, BadContainer):
                    yield from self._decoded(None)  # The decoder still holds sound frames.
                raise
        except (av.FFmpegError, OSError, BadContainer, BadFrame) as error:
            what = "lost" if self.live else "damaged"
            closed = self.live and getattr(error, "errno", None) == errno.EIO
            when, cause = timecode(self._elapsed()), CLOSED if closed else cause_of(error)
            raise ClearwayError(f"{self.name}: {what} at {when}: {cause}") from None
        if self._clock.last is None:
            raise ClearwayError(f"{self.name}: holds no frames")

    def _frames(self) -> Iterator[av.VideoFrame]:
        count = 0
        while True:
            with av.logging.Capture() as logs:
                packet = next(self.packets, None)
            if complaint := complaint_of(self.container.format.name, logs):
                self.fault(BadContainer(complaint))
            if packet is None:
                break
            if packet.is_corrupt:
                self.fault(BadContainer("a packet is incomplete"))
            if packet.stream is self.stream:
                count += packet.size > 0 or packet.dts is not None
                if self._first_key is None and packet.size:
                    self._first_key = packet.dts if packet.is_keyframe else None
                    self._starts_midway |= count == 1 and not packet.is_keyframe
                yield from self._decoded(packet)
            elif packet.size:
                self.audio_packets.append(packet)
        if self.live:  # A camera that fails and a server that has finished close in the same way.
            raise BadFrame(CLOSED)
        if self._ended_early(count):
            raise BadFrame(self._complaint or "the file ends before its last frame")

    def _ended_early(self, packets: int) -> bool:
        """A file cut between two packets reads cleanly, but its header knows better."""
        promised, reached = self._seconds if self._complaint else 0, self._elapsed()
        if self.container.format.name == "avi":  # Its index is at the end, and so is lost.
            promised = float(self.stream.frames * self.time_base)
            reached = float(self.origin + self._clock.end * self.time_base)
        short = reached < promised - SHORTFALL_SECONDS
        return short or packets < len(self.stream.index_entries)

    def _decoded(self, packet: av.Packet | None) -> Iterator[av.VideoFrame]:
        try:
            frames = self.stream.decode(packet)
        except av.InvalidDataError as error:
            if not (self._starts_midway and self._clock.last is None):
                self.fault(error)
            return
        for frame in frames:
            if frame.is_corrupt:
                self.fault(BadFrame("a frame is incomplete"))
            if self._timed_here or frame.duration * self.time_base * CLOCK_RATE <= 1:
                frame.duration = max(1, round(1 / (self.rate * self.time_base)))
            ticks = self._timestamp(frame)
            if self._clock.last is None:
                ticks = self._start_clock(ticks, frame)
            if self._clock.skipped(ticks) > frame.duration / 2:
                self._note_gap()
            frame.pts = self._clock.stamp(ticks, frame.duration)
            frame.time_base = self.time_base
            yield frame

    def _timestamp(self, frame: av.VideoFrame) -> int | None:
        if self._timed_here:
            return round(time.monotonic() / self.time_base)
        if self.container.format.name == "avi":
            return frame.dts  # All that it stores. This is late by the decoder's delay.
        return frame.best_effort_timestamp

    def _start_clock(self, ticks: int | None, frame: av.VideoFrame) -> int:
        """Makes the first picture or sound time zero, and returns the first frame's timestamp."""
        if ticks is None:  # RTSP leaves it out, and starts the stream at the second frame.
            ticks = max((self.stream.start_time or 0) - frame.duration, 0)
        shown = ticks
        if self.container.format.name == "avi":
            shown = (self._first_key or 0) if frame.key_frame else 0
        sounds = [
            each.start_time * each.time_base
            for each in self.audio_streams
            if each.start_time is not None and each.time_base
        ]
        self.origin = min([shown * self.time_base, *sounds])
        self._clock = Clock(self.time_base, self.origin + (ticks - shown) * self.time_base)
        return ticks

    def _note_gap(self) -> None:
        if self._complaint:
            raise BadFrame(self._complaint)
        self.first_gap = self.first_gap or timecode(self._elapsed())

    def _elapsed(self) -> float:
        """Seconds from the first frame to the end of the latest."""
        return float((self._clock.end - self._clock.first) * self.time_base)

    def fault(self, error: Exception) -> None:
        """Damage stops a file. In a live source it is counted."""
        if not self._forgiving:
            raise error
        self.faults += 1
