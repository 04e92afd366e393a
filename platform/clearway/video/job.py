"""Restores one video, from a source to a file."""

import os
from typing import Any

from clearway.media.video import source as sources
from clearway.media.video.writer import output_format
from clearway.restoration.restorer import Restorer
from clearway.runtime import storage
from clearway.video.pipeline import transcode
from clearway.video.restorer import VideoRestorer
from clearway_models.errors import ClearwayError


def restore_video(
    restorer: Restorer,
    source: str,
    destination: str,
    *,
    strength: float = 1.0,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Restore `source` into `destination`, a file, a FIFO or `-`, and say what was done.

    If a file is damaged or interrupted, what was restored is kept as `NAME.partial.SUFFIX`.
    An interrupt is the normal end of a live source, and one that ends by itself is an error.
    """
    source, destination = os.fspath(source), os.fspath(destination)
    if sources.is_url(destination):
        raise ClearwayError(f"{sources.label(destination)}: the output must be a file")
    if not storage.is_pipe(destination):
        output_format(destination)
        if storage.exists(destination):
            name = storage.redact(destination)
            if storage.identity(source) == storage.identity(destination):
                raise ClearwayError(f"{name}: is the input, which is never overwritten")
            if not overwrite:
                raise ClearwayError(f"{name}: already exists; pass --overwrite to replace it")
    return transcode(VideoRestorer(restorer, strength), source, destination, overwrite)
