"""A clip and its restored copy in one video, with the original on the left."""

from contextlib import closing
from dataclasses import replace
from itertools import chain

import av
import numpy as np

from clearway.media.video.input import cause_of
from clearway.media.video.output import Draft
from clearway.media.video.pixels import Converter, Layout
from clearway.media.video.reader import open_video
from clearway.media.video.writer import VideoWriter
from clearway_models.errors import ClearwayError


def write_side_by_side(original: str, restored: str, destination: str, overwrite: bool) -> None:
    """It has the timing and the sound of `restored`, and is upright."""
    with open_video(original) as left, open_video(restored) as right:
        pairs = zip(left.frames(), right.frames(), strict=False)
        first = next(pairs)
        before, after = (Converter(Layout.of(frame)) for frame in first)
        height, width = after.to_rgb(first[1]).shape[:2]
        both = Converter(replace(after.layout, width=2 * width, height=height, display_matrix=None))
        draft = Draft(destination, overwrite)
        try:
            with closing(VideoWriter(draft.path, right, both.layout)) as writer:
                for old, new in chain([first], pairs):
                    left.audio_packets.clear()
                    picture = np.hstack([before.to_rgb(old), after.to_rgb(new)])
                    writer.write(both.to_stored(picture, new.pts or 0, new.duration))
            draft.publish()
        except BaseException as error:
            draft.discard()  # It can be made again from the two.
            if isinstance(error, av.FFmpegError | OSError):
                raise ClearwayError(f"{destination}: {cause_of(error)}") from None
            raise
