"""A video from file to file, beside its decoding and its encoding alone."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import av
import numpy as np

from clearway.media.video.pixels import Layout
from clearway.media.video.reader import open_video
from clearway.media.video.writer import VideoWriter
from clearway.runtime.timing import Size
from clearway.video.pipeline import transcode
from clearway.workflows.bench.measure import Cost, Row, Settings, costed, isolated, peak_mb
from clearway.workflows.bench.samples import hazy_picture

RATE = 30
HELD_FRAMES = 60  # Decoded beforehand, to time the encoder by itself.
CPU_FRAMES, GPU_FRAMES = 120, 1200


class Untouched:
    """In the network's place, this leaves decoding, colour conversion and encoding."""

    def expect_frames(self, count: int) -> None:
        pass

    def observe(self, frame: np.ndarray, seconds: float) -> None:
        pass

    def unsteadied(self, frame: np.ndarray, observed: None) -> np.ndarray:
        return frame

    steadied = unsteadied


def there_and_back(items: list[Any], count: int) -> Iterator[Any]:
    """Lengthens a shot without adding cuts."""
    return islice(cycle(items + items[-2:0:-1]), count)


def write_sample(
    path: str, frames: Iterable[av.VideoFrame], size: Size, count: int, rate: int = RATE
) -> None:
    held = [frame.reformat(*size, "yuv420p") for frame in islice(frames, HELD_FRAMES)]
    with av.open(path, "w") as file:
        stream = file.add_stream("libx264", rate, {"preset": "veryfast", "crf": "20"})
        stream.cctx.width, stream.cctx.height, stream.cctx.thread_type = *size, "AUTO"
        for number, frame in enumerate(there_and_back(held, count)):
            frame.pts, frame.time_base, frame.pict_type = (
                number,
                1 / stream.codec_context.framerate,
                0,
            )
            file.mux(stream.encode(frame))
        file.mux(stream.encode())


def time_codecs(clip: str) -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        with open_video(clip) as reader:
            count, decode = costed(lambda: sum(1 for _ in reader.frames()))
        _, encode = _time_encoder(clip, Path(folder, "encoded.mp4"), count)
        _, both = costed(lambda: transcode(Untouched(), clip, f"{folder}/copied.mp4"))
    stages = {"decode alone": decode, "encode alone": encode, "all but the model": both}
    return [_row(name, clip, count, cost) for name, cost in stages.items()]


def time_model(model: str, clip: str, device: str) -> Row:
    from clearway.registry.resolve import load_model
    from clearway.video.job import restore_video

    restorer = load_model(model, device)
    restorer.restore(hazy_picture(Size(64, 64)))  # Libraries start up; no real size is warmed.
    with tempfile.TemporaryDirectory() as folder:
        result, cost = costed(lambda: restore_video(restorer, clip, f"{folder}/restored.mp4"))
    return _row(model, clip, result["frames"], cost, peak_mb())


def rows(settings: Settings) -> Iterator[Row]:
    count = CPU_FRAMES if settings.device == "cpu" else GPU_FRAMES
    for width, height in settings.sizes:
        size = Size(width + width % 2, height + height % 2)
        scene = hazy_picture(Size(size.width + 2 * HELD_FRAMES, size.height))
        pan = (scene[:, 2 * n : 2 * n + size.width].copy() for n in range(HELD_FRAMES))
        with tempfile.TemporaryDirectory() as folder:
            clip = f"{folder}/{size}.mp4"
            write_sample(clip, map(av.VideoFrame.from_ndarray, pan), size, count)
            yield from isolated(time_codecs, clip)
            for model in settings.models:
                yield isolated(time_model, model, clip, settings.device)


def _time_encoder(clip: str, output: Path, count: int) -> tuple[None, Cost]:
    with open_video(clip) as reader:
        held = list(islice(reader.frames(), HELD_FRAMES))

        def encode() -> None:
            with closing(VideoWriter(output, reader, Layout.of(held[0]))) as writer:
                for number, frame in enumerate(there_and_back(held, count)):
                    frame.pts, frame.pict_type = number * frame.duration, 0
                    writer.write(frame)

        return costed(encode)


def _row(subject: str, clip: str, frames: int, cost: Cost, peak: float | None = None) -> Row:
    notes = {"frames a second": frames / cost.wall, "CPU ms a frame": 1000 * cost.cpu / frames}
    return Row(subject, Path(clip).stem, 1000 * cost.wall / frames, frames, peak, notes)
