"""Restores one video, from a source to a file."""

import os
from typing import Any

import numpy as np

from clearway.media.video import source as sources
from clearway.media.video.output import is_pipe
from clearway.media.video.writer import output_format
from clearway.restoration.conditions import Conditions, measure_conditions
from clearway.restoration.restorer import Restorer
from clearway.runtime import storage
from clearway.video.pipeline import transcode
from clearway.video.restorer import VideoRestorer
from clearway_models.errors import ClearwayError


class ScoringRestorer(VideoRestorer):
    """Also scores the source's fog and darkness, once for each second of it."""

    _total, _count, _second = np.zeros(2), 0, -1

    def observe(self, frame: np.ndarray, seconds: float | None) -> Any:
        if (second := int(seconds or 0)) != self._second:
            self._total = self._total + measure_conditions(frame)
            self._count, self._second = self._count + 1, second
        return super().observe(frame, seconds)

    def conditions(self) -> Conditions:
        return Conditions(*(self._total / self._count).tolist())


def restore_video(
    restorer: Restorer,
    source: str,
    destination: str,
    *,
    strength: float = 1.0,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Restore `source` into `destination`, a file, a FIFO, `-` or a server, and say what was done.

    If a file is damaged or interrupted, what was restored is kept as `NAME.partial.SUFFIX`.
    An interrupt is the normal end of a live source, and one that ends by itself is an error.
    """
    source, destination = os.fspath(source), os.fspath(destination)
    if not is_pipe(destination):
        if sources.is_url(destination):
            cause = "the output must be a file, or an RTSP or RTMP address"
            raise ClearwayError(f"{sources.label(destination)}: {cause}")
        output_format(destination)
        if storage.exists(destination):
            name = storage.redact(destination)
            if storage.identity(source) == storage.identity(destination):
                raise ClearwayError(f"{name}: is the input, which is never overwritten")
            if not overwrite:
                raise ClearwayError(f"{name}: already exists; pass --overwrite to replace it")
    video = ScoringRestorer(restorer, strength)
    return transcode(video, source, destination, overwrite) | video.conditions().as_json()
