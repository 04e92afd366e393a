"""How many cameras `clearway serve` carries here, each decoded, restored, encoded and recorded."""

import os
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing

import av
import numpy as np

from clearway.runtime.timing import Size
from clearway.workflows.bench.measure import Row, Settings, costed, isolated, peak_mb
from clearway.workflows.bench.samples import hazy_picture
from clearway.workflows.bench.video import HELD_FRAMES, write_sample
from clearway.workflows.serve import ENVIRONMENT

RATE = 10
KEPT_UP = 0.97  # The share of its frames that each camera must put out.
WARM_UP_FRAMES, LEAST_SECONDS = RATE, 4
MOST_CAMERAS = 64


def write_scene(path: str, size: Size, foggy: bool) -> None:
    """A slow pan over ground under a sky."""
    scene = hazy_picture(Size(size.width + HELD_FRAMES, size.height)).astype(np.float32)
    scene = (scene - 100).clip(0) * 0.8
    scene[: size.height // 3] = 210
    scene = (0.3 * scene + 0.7 * 210 if foggy else scene).astype(np.uint8)
    pan = (scene[:, n : n + size.width].copy() for n in range(HELD_FRAMES))
    write_sample(path, map(av.VideoFrame.from_ndarray, pan), size, 2 * HELD_FRAMES - 2, RATE)


def time_cameras(model: str, clip: str, count: int, case: str, settings: Settings) -> Row:
    """The row's time is the delay from a frame's arrival until it is encoded."""
    os.environ.update(ENVIRONMENT | os.environ)
    from clearway.registry.resolve import load_model
    from clearway.serving.models import Model
    from clearway.serving.settings import CameraSettings, Recording
    from clearway.serving.site import LocalSite, share_machine

    share_machine(count)
    shared = Model(model, settings.device)
    shared.offer(model, load_model(model, "cpu").network)
    shared.require()
    seconds, delays = max(settings.seconds, LEAST_SECONDS), []
    with tempfile.TemporaryDirectory() as folder:
        camera = CameraSettings(source=clip, model=model, record=Recording(to=folder))
        cameras = {str(number): camera for number in range(count)}
        with closing(LocalSite(cameras, {model: shared})) as site:

            def frames() -> np.ndarray:
                return np.array([each["frames"] for each in site.health().values()])

            def watch() -> None:
                for _ in range(round(seconds * 4)):
                    time.sleep(0.25)
                    delays.append(max(each["delay"] for each in site.health().values()))

            deadline = time.monotonic() + 10  # A slow network would take minutes.
            while frames().min() < WARM_UP_FRAMES and time.monotonic() < deadline:
                time.sleep(0.1)
            before = frames()
            _, cost = costed(watch)
            done = frames() - before
    notes = {
        "cameras": count,
        "frames a second each": done.min() / cost.wall,
        "CPU ms a frame": 1000 * cost.cpu / max(done.sum(), 1),
    }
    delay = 1000 * statistics.median(delays)
    return Row(model, case, delay, int(done.sum()), peak_mb(settings.device), notes)


def rows(settings: Settings) -> Iterator[Row]:
    for width, height in settings.sizes:
        size = Size(width + width % 2, height + height % 2)
        with tempfile.TemporaryDirectory() as folder:
            clear, foggy = f"{folder}/clear.mp4", f"{folder}/foggy.mp4"
            write_scene(clear, size, foggy=False)
            write_scene(foggy, size, foggy=True)
            for model in settings.models:
                yield isolated(time_cameras, model, clear, 1, f"{size} clear", settings)
                yield from _most_cameras(model, foggy, size, settings)


def _most_cameras(model: str, clip: str, size: Size, settings: Settings) -> Iterator[Row]:
    """One foggy camera, then the most that keep up, by doubling and then halving the gap."""
    best, carried, too_many, count = None, 0, MOST_CAMERAS + 1, 1
    while carried + 1 < too_many:
        case = f"{size} foggy" if count == 1 else f"{size} most"
        row = isolated(time_cameras, model, clip, count, case, settings)
        if count == 1:
            yield row
        if row.notes["frames a second each"] >= KEPT_UP * RATE:
            best, carried = row, count
        else:
            too_many = count
        count = (
            min(2 * carried, MOST_CAMERAS) if too_many > MOST_CAMERAS else (carried + too_many) // 2
        )
    if best and carried > 1:
        yield best
