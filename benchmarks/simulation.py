"""Photos and depth maps to Parquet, beside a plain script that writes the same."""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.commands import Finished, time_module
from clearway.runtime.timing import Size
from clearway.workflows.bench.measure import Row, Settings
from clearway.workflows.bench.samples import hazy_picture, write_pictures

DRAWS = 4


def write_depth_maps(folder: Path, size: Size, count: int) -> None:
    folder.mkdir()
    ground = np.linspace(50, 2, size.height, dtype=np.float32)[:, None]
    depth = ground * hazy_picture(size)[..., 0]
    for index in range(count):
        np.save(folder / f"{index}.npy", np.roll(depth, index, 1))


def _row(subject: str, done: Finished, notes: dict[str, float]) -> Row:
    samples = done.result["samples"]
    notes = {"samples a second": 1000 * samples / done.milliseconds, **notes}
    return Row(subject, f"{samples} samples", done.milliseconds, 1, done.peak_mb, notes)


def rows(settings: Settings, samples: int) -> Iterator[Row]:
    count, size = -(-samples // DRAWS), settings.sizes[0]
    with tempfile.TemporaryDirectory() as home:
        photos, depth, output = (Path(home, name) for name in ("photos", "depth", "output"))
        write_pictures(str(photos), [size] * count)
        write_depth_maps(depth, size, count)
        script = "benchmarks.plain_simulation"
        plain = time_module(script, [photos, depth, output, DRAWS], home)
        yield _row("plain script", plain, {})
        shutil.rmtree(output)
        arguments = ["simulate", "cross-consistency", f"data.draws={DRAWS}", "--json"]
        places = ["--photos", photos, "--depth", depth, "--dataset", output]
        ours = time_module("clearway", [*arguments, *places], home)
        speed_up = plain.milliseconds / ours.milliseconds
        yield _row("clearway simulate", ours, {"speed-up over plain": speed_up})
