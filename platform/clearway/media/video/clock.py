"""Keeps a stream's timestamps, and mends those that no muxer would accept."""

from collections.abc import Iterable
from fractions import Fraction

import av

RESTART_SECONDS = 0.5  # A longer step back is a clock that restarted, as in joined recordings.
REORDERED_FRAMES = 3  # Among the latest timestamps, those of B-frames may be yet to come.


def as_fraction(ratio: av.AVRational) -> Fraction | None:
    """None if it is unset. FFmpeg's own ratios round what does not fit 32 bits."""
    return Fraction(ratio.numerator, ratio.denominator) if ratio else None


def seconds_of(frame: av.VideoFrame) -> float:
    assert frame.time is not None, "a reader stamps every frame"
    return frame.time


def measured_rate(ticks: Iterable[int], time_base: Fraction) -> Fraction | None:
    """Frames a second, from a few timestamps in any order."""
    times = sorted(set(ticks))[:-REORDERED_FRAMES]
    if len(times) < 2:
        return None
    rate = (len(times) - 1) / ((times[-1] - times[0]) * time_base)
    return Fraction(round(rate)) if rate > 3 else rate  # Cameras stamp their frames unevenly.


def timecode(seconds: float) -> str:
    minutes, milliseconds = divmod(round(max(seconds, 0) * 1000), 60_000)
    return f"{minutes // 60}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"


class Clock:
    """Times are in ticks of `time_base`, and `origin`, in seconds, becomes zero."""

    def __init__(self, time_base: Fraction, origin: Fraction = Fraction(0)) -> None:
        self.restart_ticks = RESTART_SECONDS / time_base
        self.offset = -round(origin / time_base)
        self.last: int | None = None
        self.first = self.end = 0

    def skipped(self, ticks: int | None) -> int:
        """How long after the end of the last item one at `ticks` starts."""
        return 0 if ticks is None or self.last is None else ticks + self.offset - self.end

    def stamp(self, ticks: int | None, duration: int) -> int:
        """A time after the last one given: `ticks` itself, in any sound stream."""
        time = self.end if ticks is None else ticks + self.offset
        if self.last is None:
            self.first = time
        elif time <= self.last:
            if self.last - time > self.restart_ticks:
                self.offset += self.end - time
                time = self.end
            else:
                time = self.last + 1
        self.last, self.end = time, time + max(duration, 1)
        return time
