"""What a Python user waits for: a uint8 array in, and one out."""

from collections.abc import Iterator

from clearway.workflows.bench.frames import frame_rows
from clearway.workflows.bench.records import Row, Settings


def rows(settings: Settings) -> Iterator[Row]:
    return frame_rows(settings, on_device=False)
