"""Restores photo files, reading and writing some while the network works on another."""

import dataclasses
import os
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from clearway.media.photos import Photo, encode_photo, format_of, read_photo
from clearway.media.photos.bit_depth import with_known_depth
from clearway.media.photos.photo import Unsupported
from clearway.restoration.conditions import Conditions, measure_conditions
from clearway.restoration.photos import restored_pixels
from clearway.restoration.restorer import Restorer
from clearway.runtime import storage
from clearway.runtime.memory import expect_mixed_sizes, is_out_of_memory
from clearway.workflows.restore.plan import Task
from clearway_models.errors import ClearwayError

# Each thread holds one photo. Three cover the three stages; more keep a GPU fed.
THREADS = min(12, max(3, (os.process_cpu_count() or 1) // 2))
QUEUED = 1024  # Tasks that wait for a thread, at most.


def failure_of(task: Task, error: Exception) -> str:
    """The message, if `error` concerns this file alone. Any other is raised."""
    if isinstance(error, ClearwayError):
        return storage.redact(str(error))
    if is_out_of_memory(error):
        return f"{storage.label(task.source)}: there is not enough memory to restore it"
    raise error


def write_photo(photo: Photo, source: str, destination: str, replace: bool = True) -> None:
    # Under the same kind of name a photo keeps its true format, even where the suffix is wrong.
    format = None if format_of(destination) == format_of(source) else format_of(destination)
    storage.write_bytes(destination, encode_photo(photo, format, destination), replace=replace)


def restore_photos(
    restorer: Restorer, tasks: Sequence[Task], strength: float = 1.0
) -> Generator[Conditions | str | None]:
    """Yields for each task, in order, why it failed, or else its scores if it wants them."""

    def restore(task: Task) -> Conditions | None:
        photo = read_photo(task.source)
        try:
            photo = with_known_depth(photo, task.bits)
            pixels = network.submit(restored_pixels, restorer, photo, strength).result()
        except (ClearwayError, Unsupported) as error:
            raise ClearwayError(f"{storage.label(task.source)}: {error}") from error
        if task.side_by_side:  # It is no map or panorama, so it takes no such data along.
            both = Photo(np.hstack([photo.pixels, pixels]), photo.format, photo.icc, photo.exif)
            if photo.format != "tiff":
                both = dataclasses.replace(both, settings=photo.settings)
            write_photo(both, task.source, task.side_by_side, task.replace)
        # Written last, so that a rerun can take it as proof that the task is done.
        write_photo(photo.with_pixels(pixels), task.source, task.destination, task.replace)
        return measure_conditions(photo.pixels) if task.scored else None

    def attempt(task: Task) -> Conditions | str | None:
        try:
            return restore(task)
        except Exception as error:
            return failure_of(task, error)

    if tasks:
        expect_mixed_sizes()
    with ThreadPoolExecutor(1) as network, ThreadPoolExecutor(THREADS) as files:
        # On Ctrl-C, `map` cancels what has not begun.
        yield from files.map(attempt, tasks, buffersize=QUEUED)
