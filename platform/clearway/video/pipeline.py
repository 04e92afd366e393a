"""Runs decoding, motion, the network and encoding side by side, from a source to a file."""

import signal
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any, Protocol

import av
import numpy as np
import torch

from clearway.media.video.clock import seconds_of
from clearway.media.video.input import cause_of
from clearway.media.video.output import Draft, Pipe, is_pipe, open_pipe, playable_frames
from clearway.media.video.pixels import Converter, Layout
from clearway.media.video.reader import VideoReader, open_video
from clearway.media.video.source import is_server, label
from clearway.media.video.writer import VideoWriter
from clearway.runtime import storage
from clearway.runtime.memory import reuse_freed_memory
from clearway.runtime.progress import Report, console, progress_bar
from clearway.runtime.threads import Ahead, Behind, paced
from clearway.video.signals import one_interrupt
from clearway_models.errors import ClearwayError


class FrameFilter(Protocol):
    """Each of the three steps runs in a thread of its own, a few frames ahead of the next."""

    def expect_frames(self, count: int) -> None: ...
    def observe(self, frame: np.ndarray, seconds: float) -> Any: ...
    def unsteadied(self, frame: np.ndarray, observed: Any) -> Any: ...
    def steadied(self, restored: Any, observed: Any) -> np.ndarray: ...


@contextmanager
def _cores_shared() -> Iterator[None]:
    """Threads that wait for each other within a layer waste cores that other stages could use."""
    before = torch.get_num_threads()
    torch.set_num_threads(max(1, before // 2))
    try:
        yield
    finally:
        torch.set_num_threads(before)


def transcode(
    frame_filter: FrameFilter, source: str, destination: str, overwrite: bool = False
) -> dict[str, Any]:
    started = time.monotonic()
    reuse_freed_memory()
    with ExitStack() as stack:
        pipe = stack.enter_context(open_pipe(destination)) if is_pipe(destination) else None
        destination = label(destination) if is_server(destination) else destination
        # A second signal must not cut short the closing of a file, but a pipe may be stuck.
        listen = stack.enter_context(one_interrupt(signal.SIG_DFL if pipe else signal.SIG_IGN))
        reader = stack.enter_context(open_video(source))
        if reader.container.streams.subtitles:
            console.print(f"{reader.name}: subtitles are not carried over")
        frame_filter.expect_frames(reader.expected_frames or 0)
        # The bar and the notices come last, as they fail once the terminal has closed.
        with progress_bar(reader.name.rpartition("/")[2], reader.expected_frames) as report:
            pipeline = Pipeline(reader, frame_filter, report)
            failure = _deliver(pipeline, pipe or Draft(destination, overwrite), destination, listen)
        _report_losses(reader, pipeline)
    if failure:
        raise ClearwayError(storage.redact(failure))
    seconds = time.monotonic() - started
    return {
        "input": reader.name,
        "output": storage.redact(destination),
        "live": reader.live,
        "frames": pipeline.written,
        "dropped": pipeline.dropped,
        "seconds": round(seconds, 3),
        "fps": round(pipeline.written / seconds, 1),
    }


class Pipeline:
    def __init__(self, reader: VideoReader, frame_filter: FrameFilter, report: Report) -> None:
        self.reader, self.frame_filter, self.report = reader, frame_filter, report
        self._decoded: Ahead[av.VideoFrame] | None = None
        self._writer: VideoWriter | None = None

    @property
    def written(self) -> int:
        return self._writer.frames if self._writer else 0

    @property
    def dropped(self) -> int:
        return self._decoded.dropped if self._decoded else 0

    def run(self, target: Path | Pipe) -> None:
        """However this ends, every restored frame is encoded and the file is closed."""
        reader = self.reader
        frames = paced(reader.frames(), seconds_of) if reader.live else reader.frames()
        with _cores_shared(), ExitStack() as stages:
            self._decoded = stages.enter_context(closing(Ahead(frames, dropping=reader.live)))
            decoded = iter(self._decoded)
            first = next(decoded)
            converter = Converter(Layout.of(first))
            self._writer = writer = VideoWriter(target, reader, converter.layout)
            stages.callback(writer.close)
            encoding = stages.enter_context(closing(Behind()))
            converting = stages.enter_context(closing(Behind()))

            def ahead[Item](items: Iterator[Item]) -> Iterable[Item]:
                if reader.live:  # A frame that was prepared early would be stale by its turn.
                    return items
                return stages.enter_context(closing(Ahead(items)))

            def store(restored: Any, motion: Any, pts: int, duration: int) -> None:
                picture = self.frame_filter.steadied(restored, motion)
                encoding.submit(writer.write, converter.to_stored(picture, pts, duration))

            pictures = ahead((f, converter.to_rgb(f)) for f in chain([first], decoded))
            observed = ahead(
                (f, rgb, self.frame_filter.observe(rgb, seconds_of(f))) for f, rgb in pictures
            )
            for done, (frame, picture, motion) in enumerate(observed, 1):
                restored = self.frame_filter.unsteadied(picture, motion)
                converting.submit(store, restored, motion, frame.pts, frame.duration)
                self.report(done, f"{self.dropped} dropped" if reader.live else "")


def _deliver(
    pipeline: Pipeline, output: Draft | Pipe, destination: str, listen: Callable[[], None]
) -> str | None:
    """Run `pipeline`, and say what went wrong. What was restored is kept, and its place named."""
    reader, whole = pipeline.reader, False
    try:
        try:
            pipeline.run(output.path if isinstance(output, Draft) else output)
        except KeyboardInterrupt:
            if not (reader.live and pipeline.written):
                raise
        finally:
            if not storage.is_local(destination):
                listen()  # The file is closed, and its upload may wait a long time.
        whole = True
        if isinstance(output, Draft):
            output.publish()
    except ClearwayError as error:
        return f"{error}; {_salvage(output, pipeline.written, whole)}"
    except (av.FFmpegError, OSError) as error:
        failure = f"{destination}: cannot be made from {reader.name}: {cause_of(error)}"
        if isinstance(output, Draft):
            failure += f"; {_salvage(output, playable_frames(output.path), whole)}"
        return failure
    except BaseException:
        kept = _salvage(output, pipeline.written, whole)
        console.print(storage.redact(f"{reader.name}: interrupted; {kept}"))
        raise
    return None


def _salvage(output: Draft | Pipe, frames: int, whole: bool) -> str:
    if isinstance(output, Pipe):
        return f"{frames} frames were written"
    if not frames:
        output.discard()
        return "nothing was written"
    if not whole:
        with suppress(ClearwayError, KeyboardInterrupt):  # Then the local file is named.
            output.keep()
    return f"{'all' if whole else 'the first'} {frames} frames are in {output.place}"


def _report_losses(reader: VideoReader, pipeline: Pipeline) -> None:
    if reader.live:
        total = pipeline.written + pipeline.dropped
        console.print(f"{reader.name}: dropped {pipeline.dropped} late frames of {total}")
    if reader.deinterlacer.count:
        console.print(f"{reader.name}: deinterlaced {reader.deinterlacer.count} frames")
    if reader.faults:
        console.print(f"{reader.name}: passed over damaged data {reader.faults} times")
    # MPEG-TS has no index to check against, so a loss looks like an uneven frame rate.
    if reader.first_gap and reader.container.format.name == "mpegts":
        console.print(f"{reader.name}: frames may be missing from it, first at {reader.first_gap}")
