"""Runs decoding, motion, the network and encoding side by side, from a source to a file."""

import signal
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import chain
from typing import Any, Protocol

import av
import numpy as np

from clearway.media.video_draft import Draft
from clearway.media.video_input import cause_of
from clearway.media.video_pixels import Converter, Layout
from clearway.media.video_reader import VideoReader, open_video
from clearway.media.video_writer import VideoWriter
from clearway.memory import reuse_freed_memory
from clearway.progress import console, progress_bar
from clearway.restoration.video_threads import Ahead, Behind, Item, paced
from clearway_models.errors import ClearwayError


class FrameFilter(Protocol):
    """`observe` runs in a thread of its own, a few frames ahead of `apply`."""

    def expect_frames(self, count: int) -> None: ...
    def observe(self, frame: np.ndarray, seconds: float) -> Any: ...
    def apply(self, frame: np.ndarray, observed: Any) -> np.ndarray: ...


def transcode(frame_filter: FrameFilter, source: str, destination: str) -> dict[str, Any]:
    started = time.monotonic()
    reuse_freed_memory()
    with _one_interrupt(), open_video(source) as reader:
        if reader.container.streams.subtitles:
            console.print(f"{reader.name}: subtitles are not carried over")
        frame_filter.expect_frames(reader.expected_frames or 0)
        pipeline, draft = Pipeline(reader, frame_filter), Draft(destination)
        try:
            pipeline.run(draft)
        except KeyboardInterrupt:
            if not (reader.live and pipeline.written):
                console.print(f"{reader.name}: interrupted; {_salvage(draft, pipeline.written)}")
                raise
        except ClearwayError as error:
            raise ClearwayError(f"{error}; {_salvage(draft, pipeline.written)}") from None
        except (av.FFmpegError, OSError) as error:
            failure = f"{destination}: cannot be made from {reader.name}: {cause_of(error)}"
            raise ClearwayError(f"{failure}; {_salvage(draft, pipeline.written)}") from None
        draft.publish(whole=True)
        _report_losses(reader, pipeline)
    seconds = time.monotonic() - started
    return {
        "input": reader.name,
        "output": destination,
        "live": reader.live,
        "frames": pipeline.written,
        "dropped": pipeline.dropped,
        "seconds": round(seconds, 3),
        "fps": round(pipeline.written / seconds, 1),
    }


class Pipeline:
    def __init__(self, reader: VideoReader, frame_filter: FrameFilter) -> None:
        self.reader, self.frame_filter = reader, frame_filter
        self._decoded: Ahead[av.VideoFrame] | None = None
        self._writer: VideoWriter | None = None

    @property
    def written(self) -> int:
        return self._writer.frames if self._writer else 0

    @property
    def dropped(self) -> int:
        return self._decoded.dropped if self._decoded else 0

    def run(self, draft: Draft) -> None:
        """However this ends, every restored frame is encoded and the file is closed."""
        reader = self.reader
        frames = paced(reader.frames(), lambda f: f.time) if reader.live else reader.frames()
        with ExitStack() as stages:
            self._decoded = stages.enter_context(closing(Ahead(frames, dropping=reader.live)))
            decoded = iter(self._decoded)
            first = next(decoded)
            converter = Converter(Layout.of(first))
            self._writer = writer = VideoWriter(draft.path, reader, converter.layout)
            stages.callback(writer.close)
            encoding = stages.enter_context(closing(Behind()))
            converting = stages.enter_context(closing(Behind()))

            def ahead(items: Iterator[Item]) -> Iterable[Item]:
                if reader.live:  # A frame that was prepared early would be stale by its turn.
                    return items
                return stages.enter_context(closing(Ahead(items)))

            def store(picture: np.ndarray, pts: int, duration: int) -> None:
                encoding.submit(writer.write, converter.to_stored(picture, pts, duration))

            pictures = ahead((f, converter.to_rgb(f)) for f in chain([first], decoded))
            observed = ahead(
                (f, rgb, self.frame_filter.observe(rgb, f.time)) for f, rgb in pictures
            )
            with progress_bar(reader.name.rpartition("/")[2], reader.expected_frames) as report:
                for done, (frame, picture, motion) in enumerate(observed, 1):
                    restored = self.frame_filter.apply(picture, motion)
                    converting.submit(store, restored, frame.pts, frame.duration)
                    report(done, f"{self.dropped} dropped" if reader.live else "")


def _report_losses(reader: VideoReader, pipeline: Pipeline) -> None:
    if reader.live:
        total = pipeline.written + pipeline.dropped
        console.print(f"{reader.name}: dropped {pipeline.dropped} late frames of {total}")
    if reader.faults:
        console.print(f"{reader.name}: passed over damaged data {reader.faults} times")
    # MPEG-TS has no index to check against, so a loss looks like an uneven frame rate.
    if reader.first_gap and reader.container.format.name == "mpegts":
        console.print(f"{reader.name}: frames may be missing from it, first at {reader.first_gap}")


def _salvage(draft: Draft, frames: int) -> str:
    if not frames:
        draft.discard()
        return "nothing was written"
    return f"the first {frames} frames are in {draft.publish(whole=False)}"


@contextmanager
def _one_interrupt() -> Iterator[None]:
    """SIGTERM acts as Ctrl-C, and a second signal cannot cut short the closing of the file."""
    settable = threading.current_thread() is threading.main_thread()
    # A program's own handlers are left alone.
    usual: dict[int, Any] = {
        signal.SIGINT: signal.default_int_handler,
        signal.SIGTERM: signal.SIG_DFL,
    }
    taken = [number for number in usual if settable and signal.getsignal(number) == usual[number]]

    def interrupt(*_: Any) -> None:
        for number in taken:
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    for number in taken:
        signal.signal(number, interrupt)
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, usual[number])
