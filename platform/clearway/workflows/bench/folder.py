"""A folder of photos from disk to disk, beside the best overlap of its three stages."""

import random
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from joblib import cpu_count

from clearway.media.photos import read_photo
from clearway.runtime.memory import expect_mixed_sizes
from clearway.runtime.timing import Size
from clearway.workflows.bench.measure import Row, Settings, costed, isolated, peak_mb
from clearway.workflows.bench.samples import hazy_picture, write_pictures
from clearway_models.errors import ClearwayError


def mixed_size(index: int, settings: Settings) -> Size:
    """Sides range from half the smallest size to the largest, hardly two alike."""
    choose = random.Random(index).randint
    sides = zip(settings.sizes[0], settings.sizes[-1], strict=True)
    return Size(*(choose((min(pair) + 1) // 2, max(pair)) for pair in sides))


def time_folder(model: str, folder: str, settings: Settings) -> list[Row]:
    from clearway.registry.resolve import load_model
    from clearway.workflows.restore.job import restore_files
    from clearway.workflows.restore.photos import THREADS, write_photo
    from clearway.workflows.restore.plan import plan_restore

    expect_mixed_sizes()  # As the job will, but before the warm-up, so that it takes effect.
    restorer = load_model(model, settings.device)
    restorer.restore(hazy_picture(Size(64, 64)))  # Libraries start up; no real size is warmed.
    with tempfile.TemporaryDirectory() as output, ThreadPoolExecutor(THREADS) as threads:
        tasks = plan_restore([folder], output).tasks
        outcomes, whole = costed(lambda: list(restore_files(restorer, tasks, 1.0)))
        if failures := [outcome.failure for outcome in outcomes if outcome.failure]:
            raise ClearwayError(failures[0])
        peak = peak_mb(settings.device)
        sources, targets = [task.source for task in tasks], [task.destination for task in tasks]
        photos, decode = costed(lambda: list(threads.map(read_photo, sources)))
        photos, network = costed(
            lambda: [photo.with_pixels(restorer.restore(photo.pixels)) for photo in photos]
        )
        _, encode = costed(lambda: list(threads.map(write_photo, photos, sources, targets)))
    stages = {"decode alone": decode, "network alone": network, "encode alone": encode}
    # No schedule beats the slowest stage, or all the work spread evenly over the cores.
    spread = sum(stage.cpu for stage in stages.values()) / cpu_count()
    best = max(spread, *(stage.wall for stage in stages.values()))
    notes = {
        "photos a second": len(tasks) / whole.wall,
        "times the best overlap": whole.wall / best,
    }
    return [
        *(Row(model, name, 1000 * stage.wall, 1, None) for name, stage in stages.items()),
        Row(model, f"{len(tasks)} photos", 1000 * whole.wall, 1, peak, notes),
    ]


def rows(settings: Settings) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        sizes = [mixed_size(index, settings) for index in range(settings.photos)]
        isolated(write_pictures, folder, sizes)
        for model in settings.models:
            yield from isolated(time_folder, model, folder, settings)
