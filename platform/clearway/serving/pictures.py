"""A served frame, before and after. Each form of it is made only when something asks for it."""

import threading
from dataclasses import replace

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter

from clearway.media.video.pixels import EXACT, RGB_MATRIX, Converter, Layout
from clearway.serving.feed import Shot

VIEWS = ("after", "before", "both")
JPEG_QUALITY = 85


class Framing:
    """From one kind of frame to what any player shows: upright, 8 bits, even and square pixels."""

    def __init__(self, shot: Shot, size: tuple[int, int] | None) -> None:
        self.source = source = Layout.of(shot.frame)
        self._matrix = source.assumed(source.matrix)
        order = -1 if source.turns % 2 else 1
        width, height = (source.width * shot.aspect, source.height)[::order]
        scale = min(1, size[0] / width, size[1] / height) if size else 1
        self.size = tuple(max(2, round(side * scale) // 2 * 2) for side in (width, height))
        across, down = self.size[::order]
        reading = replace(source, width=across, height=down, deep=False, matrix=self._matrix)
        self.layout = replace(
            reading,
            width=self.size[0],
            height=self.size[1],
            range=ColorRange.MPEG,
            display_matrix=None,
        )
        self._reading, self._writing = Converter(reading), Converter(self.layout)
        self._resizing = VideoReformatter()
        self._lock = threading.Lock()  # Converting a frame changes its tags meanwhile.

    def rgb(self, frame: av.VideoFrame) -> np.ndarray:
        with self._lock:
            frame.colorspace = self._matrix if _is_yuv(frame) else frame.colorspace
            return self._reading.to_rgb(frame)

    def stored(self, frame: av.VideoFrame, rgb: np.ndarray | None) -> av.VideoFrame:
        """For the encoder. Without `rgb`, the frame need not leave YUV."""
        if rgb is None and _is_yuv(frame) and not self.source.turns:
            with self._lock:
                frame.colorspace = self._matrix
                return self._resizing.reformat(
                    frame,
                    self.layout.width,
                    self.layout.height,
                    "yuv420p",
                    dst_color_range=ColorRange.MPEG,
                    interpolation=EXACT,
                )
        return self._writing.to_stored(self.rgb(frame) if rgb is None else rgb, 0, 0)


def _is_yuv(frame: av.VideoFrame) -> bool:
    return not (frame.format.is_rgb or frame.format.has_palette or frame.colorspace == RGB_MATRIX)


class Picture:
    def __init__(self, number: int, shot: Shot, framing: Framing) -> None:
        self.number, self.shot, self.framing = number, shot, framing
        self.after: np.ndarray | None = None  # None if the frame passes through.
        self._before: np.ndarray | None = None
        self._jpegs: dict[tuple[str, int | None], bytes] = {}

    @property
    def before(self) -> np.ndarray:
        if self._before is None:
            self._before = self.framing.rgb(self.shot.frame)
        return self._before

    def stored(self) -> av.VideoFrame:
        return self.framing.stored(self.shot.frame, self.after)

    def jpeg(self, view: str, width: int | None) -> bytes:
        """`both` has the picture before on the left. Viewers of one kind share the work."""
        if (view, width) not in self._jpegs:
            sides = [self.before] if view != "after" else []
            if view != "before":
                sides.append(self.before if self.after is None else self.after)
            self._jpegs[view, width] = as_jpeg(np.hstack([_within(s, width) for s in sides]))
        return self._jpegs[view, width]


def _within(rgb: np.ndarray, width: int | None) -> np.ndarray:
    if not width or width >= rgb.shape[1]:
        return rgb
    height = max(1, round(rgb.shape[0] * width / rgb.shape[1]))
    return cv2.resize(rgb, (width, height), interpolation=cv2.INTER_AREA)


def as_jpeg(rgb: np.ndarray) -> bytes:
    bgr = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].tobytes()


def with_notice(rgb: np.ndarray, text: str) -> np.ndarray:
    """A copy with white words on a red band along the bottom."""
    marked, (height, width) = rgb.copy(), rgb.shape[:2]
    band = max(8, min(height // 10, width // len(text) * 2))
    marked[-band:] = (160, 0, 0)
    font, weight = cv2.FONT_HERSHEY_SIMPLEX, max(1, band // 20)
    scale = cv2.getFontScaleFromHeight(font, band // 2, weight)
    place = (band // 4, height - band // 4)
    cv2.putText(marked, text, place, font, scale, (255, 255, 255), weight, cv2.LINE_AA)
    return marked
