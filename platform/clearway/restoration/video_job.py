"""What the `restore` command needs for video. PyAV and torch load only when one is restored."""

import os
from typing import TYPE_CHECKING, Any

from clearway import storage
from clearway.media import video_source
from clearway_models.errors import ClearwayError

if TYPE_CHECKING:
    from clearway.restoration.restorer import Restorer


def is_video(source: str) -> bool:
    """Whether `source` names a video file, a camera or a stream. Nothing is opened."""
    from clearway.media.photos import is_photo

    if video_source.is_url(source):  # A camera's web address need not end in anything.
        return not is_photo(source.partition("?")[0])
    named = video_source.suffix(source) in video_source.VIDEO_SUFFIXES
    return video_source.camera(source) is not None or (named and not os.path.isdir(source))


def restore_video(
    restorer: "Restorer",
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
    from clearway.media.video_writer import output_format
    from clearway.restoration.video import VideoRestorer
    from clearway.restoration.video_pipeline import transcode

    source, destination = os.fspath(source), os.fspath(destination)
    if video_source.is_url(destination):
        raise ClearwayError(f"{video_source.label(destination)}: the output must be a file")
    if not storage.is_pipe(destination):
        output_format(destination)
        if storage.exists(destination):
            name = storage.redact(destination)
            if storage.identity(source) == storage.identity(destination):
                raise ClearwayError(f"{name}: is the input, which is never overwritten")
            if not overwrite:
                raise ClearwayError(f"{name}: already exists; pass --overwrite to replace it")
    return transcode(VideoRestorer(restorer, strength), source, destination, overwrite)
