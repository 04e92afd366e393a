"""The network alone: the frame and its result stay on the device."""

from collections.abc import Iterator

from clearway.workflows.bench.frames import frame_rows
from clearway.workflows.bench.records import Row, Settings


def rows(settings: Settings) -> Iterator[Row]:
    return frame_rows(settings, on_device=True)
