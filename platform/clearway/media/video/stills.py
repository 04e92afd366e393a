"""Single frames from a video file, without decoding all of it."""

from collections.abc import Iterator, Sequence

import av
import numpy as np
from av.format import Flags

from clearway.media.video.pixels import Converter, Layout
from clearway.media.video.reader import open_video
from clearway_models.errors import ClearwayError

WORTH_SEEKING = 5.0  # Seconds.


def spread_over(source: str, count: int) -> list[float]:
    """The times of up to `count` frames, evenly spread."""
    with open_video(source) as video:
        # A bare stream has no header that could give its length.
        total = video.expected_frames or sum(1 for _ in video.container.demux(video.stream))
        count = min(count, total)
        return [float((2 * at + 1) * total // (2 * count) / video.rate) for at in range(count)]


def stills(source: str, times: Sequence[float]) -> Iterator[np.ndarray]:
    """The upright uint8 frame at each of `times`, which rise. They end where the file does."""
    with open_video(source) as video:
        container, stream, step = video.container, video.stream, float(1 / video.rate)
        start, now = stream.start_time or 0, -step
        # A transport stream has no index, so decoding starts at the key frame after the place.
        early = WORTH_SEEKING if Flags.ts_discont in Flags(container.format.flags) else 0
        frames = container.decode(stream)
        try:
            for time in times:
                if video.expected_frames and time - early - now > WORTH_SEEKING:
                    container.seek(start + int((time - early) / video.time_base), stream=stream)
                    frames = container.decode(stream)
                for frame in frames:
                    pts = frame.pts if video.expected_frames else None
                    now = now + step if pts is None else float((pts - start) * video.time_base)
                    if now > time - step / 2:
                        rgb = Converter(Layout.of(frame)).to_rgb(frame)
                        yield rgb if rgb.dtype == np.uint8 else (rgb >> 8).astype(np.uint8)
                        break
        except av.FFmpegError as error:
            raise ClearwayError(f"{video.name}: damaged after {max(now, 0):.0f} s") from error
