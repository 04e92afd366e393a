"""Follows the picture from frame to frame on small copies, and notices cuts."""

from typing import Any, NamedTuple

import cv2
import numpy as np

from clearway.media.photos.photo import white

FLOW_PIXELS = 320 * 180
SMALLEST_SIDE = 32  # Optical flow needs room for its patches.
USUAL_STEP_SECONDS = 1 / 25
LONGEST_STEP_SECONDS = 1.0  # After a longer wait, the last frame says little about this one.
# Mean mismatch after motion compensation, relative to contrast. Real shots stay below half of this.
CUT_MISMATCH = 0.2
FLAT_CONTRAST = 0.02  # Added to the contrast, so that noise on a blank picture is not a cut.


class Motion(NamedTuple):
    """From the previous frame to this one."""

    seconds: float
    shift: np.ndarray  # (2, h, w): x and y to where each point was, as shares of the frame.
    mismatch: np.ndarray  # (h, w): how much each point differs from where it was, from 0 to 1.
    brightening: float  # Of the same points, on average and relative to contrast.


class Sighting(NamedTuple):
    seconds: float
    shape: tuple[int, ...]
    small: np.ndarray
    stretched: np.ndarray
    contrast: float


def size_within(size: tuple[int, ...], pixels: int) -> tuple[int, int]:
    """The height and width of a copy of that shape with at most about `pixels`."""
    height, width = size
    scale = min(1.0, (pixels / (height * width)) ** 0.5)
    return max(1, round(height * scale)), max(1, round(width * scale))


class MotionTracker:
    def __init__(self) -> None:
        self._flow: Any = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
        self._flow.setFinestScale(1)
        self._last: Sighting | None = None

    def track(self, frame: np.ndarray, seconds: float | None = None) -> Motion | None:
        """None if `frame` starts a shot."""
        last = self._last
        if seconds is None:
            seconds = last.seconds + USUAL_STEP_SECONDS if last else 0.0
        now = self._last = _sighting(frame, seconds)
        if last is None or last.shape != now.shape:
            return None
        if not 0 <= seconds - last.seconds <= LONGEST_STEP_SECONDS:
            return None
        flow = self._flow.calc(now.stretched, last.stretched, None)
        change = now.small - warped(last.small, flow, cv2.INTER_LINEAR)
        mismatch = cv2.cvtColor(np.abs(change), cv2.COLOR_RGB2GRAY)
        contrast = min(now.contrast, last.contrast)
        if mismatch.mean() > CUT_MISMATCH * contrast:
            return None
        shift = (flow / np.array(flow.shape[1::-1], np.float32)).transpose(2, 0, 1)
        return Motion(seconds - last.seconds, shift, mismatch, float(change.mean()) / contrast)


def warped(picture: np.ndarray, flow: np.ndarray, interpolation: int) -> np.ndarray:
    """What `picture` shows at each point plus its `flow`, which is in pixels."""
    relative = interpolation | cv2.WARP_RELATIVE_MAP
    return cv2.remap(picture, flow, None, relative, borderMode=cv2.BORDER_REPLICATE)


def _sighting(frame: np.ndarray, seconds: float) -> Sighting:
    rows, columns = (max(n, SMALLEST_SIDE) for n in size_within(frame.shape[:2], FLOW_PIXELS))
    small = cv2.resize(frame, (columns, rows), interpolation=cv2.INTER_AREA).astype(np.float32)
    small /= white(frame.dtype)
    grey = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)
    contrast = float(grey.std()) + FLAT_CONTRAST
    # Haze leaves few grey levels to match by, so they are stretched.
    stretched = np.clip((grey - grey.mean()) * (48 / contrast) + 128, 0, 255).astype(np.uint8)
    return Sighting(seconds, frame.shape, small, stretched, contrast)
