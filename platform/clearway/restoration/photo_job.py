"""Restores photo files, reading and writing some while the network works on another."""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import numpy as np
import torch

from clearway import storage
from clearway.media.photos import Photo, encode_photo, format_of, read_photo
from clearway.memory import expect_mixed_sizes
from clearway.restoration.plan import Task
from clearway.restoration.restorer import Restorer
from clearway_models.errors import ClearwayError

# Each thread holds one photo. Three cover the three stages; more keep a GPU fed.
THREADS = min(12, max(3, (os.cpu_count() or 1) // 2))
QUEUED = 1024  # Tasks handed to the threads at a time.


def write_photo(photo: Photo, source: str, destination: str) -> None:
    # Under the same kind of name a photo keeps its true format, even where the suffix is wrong.
    format = None if format_of(destination) == format_of(source) else format_of(destination)
    storage.write_bytes(destination, encode_photo(photo, format, destination))


def restore_photos(
    restorer: Restorer, tasks: Iterable[Task], strength: float = 1.0
) -> Iterator[str | None]:
    """Yields for each task, in order, why it failed, or None."""

    def restore(task: Task) -> None:
        photo = read_photo(task.source)
        try:
            pixels = network.submit(restorer.restore, photo.pixels, strength).result()
        except ClearwayError as error:
            raise ClearwayError(f"{task.source}: {error}") from error
        if task.side_by_side:
            both = photo.with_pixels(np.hstack([photo.pixels, pixels]))
            write_photo(both, task.source, task.side_by_side)
        # Written last, so that a rerun can take it as proof that the task is done.
        write_photo(photo.with_pixels(pixels), task.source, task.destination)

    def attempt(task: Task) -> str | None:
        try:
            restore(task)
        except ClearwayError as error:
            return storage.redact(str(error))
        except (MemoryError, torch.OutOfMemoryError):
            return storage.redact(f"{task.source}: there is not enough memory to restore it")
        return None

    remaining = iter(tasks)
    with ThreadPoolExecutor(1) as network, ThreadPoolExecutor(THREADS) as files:
        while batch := list(islice(remaining, QUEUED)):
            expect_mixed_sizes()
            yield from files.map(attempt, batch)  # On Ctrl-C, `map` cancels what has not begun.
