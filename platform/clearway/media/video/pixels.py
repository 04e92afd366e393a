"""Between a video's stored frames and the upright RGB that networks take."""

from dataclasses import dataclass

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, Interpolation, VideoReformatter

RGB_MATRIX, BT709, UNTAGGED, BT470, BT601 = 0, 1, 2, 5, 6  # FFmpeg's AVColorSpace.
LUMA_SHARES = {BT709: (0.2126, 0.0722), BT470: (0.299, 0.114), BT601: (0.299, 0.114)}  # Red, blue.
# FFmpeg's defaults darken each frame by a grey level, and these flags with bilinear chroma
# wrap 16-bit values around.
EXACT = (
    Interpolation.BICUBIC
    | Interpolation.ACCURATE_RND
    | Interpolation.FULL_CHR_H_INT
    | Interpolation.FULL_CHR_H_INP
)
ROTATIONS = {1: cv2.ROTATE_90_CLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_COUNTERCLOCKWISE}


@dataclass(frozen=True)
class Layout:
    """How the output stores its frames: as the source's first frame, where players allow."""

    width: int
    height: int
    deep: bool  # More than 8 bits.
    matrix: int
    range: int
    primaries: int
    transfer: int
    display_matrix: tuple[int, ...] | None

    @classmethod
    def of(cls, frame: av.VideoFrame) -> "Layout":
        rgb = frame.format.is_rgb or frame.format.has_palette or frame.colorspace == RGB_MATRIX
        display = frame.side_data.get("DISPLAYMATRIX")
        return cls(
            frame.width,
            frame.height,
            deep=frame.format.components[0].bits > 8,
            matrix=BT709 if rgb else frame.colorspace,
            range=ColorRange.MPEG if rgb else frame.color_range,
            primaries=frame.color_primaries,
            transfer=frame.color_trc,
            display_matrix=tuple(np.frombuffer(bytes(display), np.int32)) if display else None,
        )

    @property
    def pixel_format(self) -> str:
        # H.264 cannot halve the chroma of an odd size, and padding would change the size.
        chroma = "yuv444p" if self.width % 2 or self.height % 2 else "yuv420p"
        return chroma + ("10le" if self.deep else "")

    @property
    def rgb_format(self) -> str:
        return "rgb48le" if self.deep else "rgb24"

    @property
    def turns(self) -> int:
        """Clockwise quarter turns that put the sky on top. A mirror image is as good."""
        if self.display_matrix is None:
            return 0
        down_per_x, down_per_y = self.display_matrix[1], self.display_matrix[4]
        if abs(down_per_x) > abs(down_per_y):
            return 1 if down_per_x > 0 else 3
        return 0 if down_per_y >= 0 else 2

    def assumed(self, matrix: int) -> int:
        """The matrix that players use for a tag."""
        usual = BT709 if self.width >= 1280 or self.height > 576 else BT601
        return usual if matrix == UNTAGGED else matrix


def _turned(picture: np.ndarray, turns: int) -> np.ndarray:
    return cv2.rotate(picture, ROTATIONS[turns % 4]) if turns % 4 else picture


def _rgb_of_420(frame: av.VideoFrame) -> np.ndarray:
    """What cameras send, in a fifth of the time of FFmpeg's exact conversion."""
    y, u, v = (
        np.asarray(plane).reshape(plane.height, -1)[:, : plane.width] for plane in frame.planes
    )
    u, v = (cv2.resize(each, y.shape[::-1]) for each in (u, v))
    red, blue = LUMA_SHARES[frame.colorspace]
    luma = np.array([red, 1 - red - blue, blue])
    to_yuv = [luma, ([0, 0, 1] - luma) / (2 - 2 * blue), ([1, 0, 0] - luma) / (2 - 2 * red)]
    full = frame.color_range == ColorRange.JPEG or frame.format.name == "yuvj420p"
    spans, zero = ([255] * 3, [0, 128, 128]) if full else ([219, 224, 224], [16, 128, 128])
    matrix = np.linalg.inv(to_yuv) * 255 / spans
    return cv2.transform(cv2.merge([y, u, v]), np.column_stack([matrix, -matrix @ zero]))


class Converter:
    """Each direction runs on all cores, and the two may be called from two threads."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self._to_rgb, self._to_finer, self._to_stored = (VideoReformatter() for _ in range(3))

    def to_rgb(self, frame: av.VideoFrame) -> np.ndarray:
        layout = self.layout
        frame.colorspace = layout.assumed(frame.colorspace)
        kept = frame.format.name.replace("yuvj", "yuv"), frame.width, frame.height
        usual = kept == ("yuv420p", layout.width, layout.height) and layout.pixel_format == kept[0]
        if usual and frame.colorspace in LUMA_SHARES:
            return _turned(_rgb_of_420(frame), layout.turns)
        rgb = self._to_rgb.reformat(
            frame, layout.width, layout.height, layout.rgb_format, interpolation=EXACT
        )
        return _turned(np.ascontiguousarray(rgb.to_ndarray()), layout.turns)

    def to_stored(self, picture: np.ndarray, pts: int, duration: int) -> av.VideoFrame:
        layout = self.layout
        rgb = av.VideoFrame.from_numpy_buffer(_turned(picture, -layout.turns), layout.rgb_format)
        # The converted frame inherits these tags, and its pixels are made to match them.
        rgb.colorspace, rgb.color_range = layout.assumed(layout.matrix), layout.range
        if layout.range == ColorRange.JPEG and not layout.deep:
            # At full range FFmpeg's chroma is half a step low, which tints an 8-bit picture.
            finer = f"{layout.pixel_format}12le"
            rgb = self._to_finer.reformat(rgb, format=finer, interpolation=EXACT)
        frame = self._to_stored.reformat(rgb, format=layout.pixel_format, interpolation=EXACT)
        frame.colorspace, frame.pts, frame.duration = layout.matrix, pts, duration
        return frame
