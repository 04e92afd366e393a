"""Finds the frames in a folder of recordings, and takes a first look at each."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from itertools import groupby
from operator import attrgetter
from typing import Literal, NamedTuple

import cv2
import numpy as np

from clearway.datasets.sources import at_working_size
from clearway.media.photos import is_photo, read_rgb
from clearway.media.video.source import VIDEO_SUFFIXES, suffix
from clearway.media.video.stills import spread_over, stills
from clearway.runtime import storage
from clearway_models.errors import ClearwayError

THUMBNAIL = (128, 96)
SMALLEST_SIDE = 96
BLANK = 1.0  # Grey levels of spread, under which a frame shows nothing at all.
# 20151009_0640, 2015-10-09T06-40-00, 2015/10/09/0640 and their like, or a date alone.
STAMP = re.compile(
    r"(?<!\d)((?:19|20)\d\d)[-_./]?([01]\d)[-_./]?([0-3]\d)"
    r"(?:[-_ T/]{0,3}([0-2]\d)[-_:.h/]?([0-5]\d)(?:[-_:.m]?([0-5]\d)\d{0,6})?)?(?!\d)"
)

Kind = Literal["clear", "fog", "night", "skip"]
Judge = Callable[[np.ndarray], tuple[float, float]]  # How foggy and how dark a picture is.


@dataclass(eq=False)
class Frame:
    file: str  # Within the recordings.
    uri: str
    seconds: float | None  # Into a video.
    thumbnail: np.ndarray
    fog: float
    darkness: float
    kind: Kind = "skip"
    view: int = -1  # Frames with one number show the same view.
    held_out: bool = False

    @cached_property
    def name(self) -> str:
        printable = self.file.encode(errors="backslashreplace").decode()
        return printable if self.seconds is None else f"{printable}#t={self.seconds:.2f}"

    @cached_property
    def camera(self) -> str:
        folder, nested, _ = self.name.partition("/")
        return folder if nested and not re.fullmatch(r"(19|20)[\d\-_.]+", folder) else ""

    @cached_property
    def time(self) -> float | None:
        """Seconds since 1970 by the camera's own clock, if the file's path says."""
        for match in reversed(list(STAMP.finditer(self.file))):
            with suppress(ValueError):
                year, month, day, hour, minute, second = (int(n or 0) for n in match.groups())
                start = datetime(year, month, day, hour, minute, second, tzinfo=UTC)
                return start.timestamp() + (self.seconds or 0)
        return None

    @cached_property
    def clock(self) -> float | None:
        return self.seconds if self.time is None else self.time

    @cached_property
    def day(self) -> str:
        """Without a date, each video counts as a day, and so does each folder of frames."""
        if (time := self.time) is not None:
            return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d}"
        return self.name.rpartition("/" if self.seconds is None else "#")[0]


class Recording(NamedTuple):
    file: str
    uri: str
    frames: int  # To take from it, at most.


def evenly[Item](items: Sequence[Item], most: int) -> list[Item]:
    count = min(most, len(items))
    return [items[(2 * at + 1) * len(items) // (2 * count)] for at in range(count)]


def find_recordings(folder: str, most: int) -> list[Recording]:
    """The files to look at, for about `most` frames in all."""
    folder = storage.absolute(folder)
    files = [n for n in storage.list_files(folder) if is_photo(n) or suffix(n) in VIDEO_SUFFIXES]
    if not files:
        raise ClearwayError(f"{storage.label(folder)}: holds no videos and no photos")
    videos = evenly([name for name in files if not is_photo(name)], most)
    photos = evenly([name for name in files if is_photo(name)], most // 2 if videos else most)
    each = max(1, (most - len(photos)) // max(1, len(videos)))
    return [Recording(name, storage.join(folder, name), each) for name in sorted(videos + photos)]


def survey(recording: Recording, judge: Judge) -> tuple[list[Frame], str | None]:
    """A recording's usable frames, and what is wrong with it, if anything is."""
    file, uri, count = recording
    frames: list[Frame] = []
    fault = None
    try:
        times = [] if is_photo(file) else spread_over(uri, count)
        pictures = (
            zip(times, stills(uri, times), strict=False) if times else [(None, read_rgb(uri))]
        )
        for seconds, rgb in pictures:
            height, width = rgb.shape[:2]
            if min(height, width) < SMALLEST_SIDE:
                return [], f"{file}: too small at {width}x{height}"
            thumbnail = cv2.resize(rgb, THUMBNAIL, interpolation=cv2.INTER_AREA)
            if scene_of(thumbnail).std((0, 1)).max() < BLANK:
                fault = f"{file}: blank"
                continue
            frames.append(Frame(file, uri, seconds, thumbnail, *judge(rgb)))
    except ClearwayError as error:
        storage.size(uri)  # Raises if the storage is at fault, and not the file.
        fault = str(error).replace(storage.label(uri), file)
    return frames, fault


def scene_of(picture: np.ndarray) -> np.ndarray:
    """Without the margins, where captions and bars are."""
    rows, columns = len(picture) // 12, picture.shape[1] // 32
    return picture[rows:-rows, columns:-columns]


def read_frames(frames: Sequence[Frame], size: int) -> list[np.ndarray]:
    """Their pictures, with a short side of `size` at most."""

    def of_file(uri: str, own: list[Frame]) -> Iterator[np.ndarray]:
        times = [frame.seconds for frame in own if frame.seconds is not None]
        for rgb in stills(uri, times) if times else [read_rgb(uri)]:
            yield at_working_size(rgb, size, uri)

    pictures: dict[Frame, np.ndarray] = {}
    in_order = sorted(set(frames), key=lambda frame: (frame.uri, frame.seconds or 0))
    for uri, group in groupby(in_order, attrgetter("uri")):
        own = list(group)
        pictures.update(zip(own, of_file(uri, own), strict=False))
    for frame in set(frames) - pictures.keys():
        raise ClearwayError(f"{frame.name}: changed while it was being read")
    return [pictures[frame] for frame in frames]
