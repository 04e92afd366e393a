"""Measures flicker: what changes between frames once their motion is taken out."""

from itertools import islice
from typing import Any

import cv2
import numpy as np

from clearway.media.video.pixels import Converter, Layout
from clearway.media.video.reader import open_video
from clearway.restoration.restorer import Restorer
from clearway.video import VideoRestorer
from clearway.video.motion import warped

SHORT_SIDE = 540  # Larger frames are reduced to this.
BROAD_BLUR = 0.01  # Of the short side. What is left is patches that pulse, without the grain.


def _grey(frame: np.ndarray) -> np.ndarray:
    unit = frame.astype(np.float32) / np.iinfo(frame.dtype).max
    scale = min(1.0, SHORT_SIDE / min(frame.shape[:2]))
    grey = cv2.cvtColor(unit, cv2.COLOR_RGB2GRAY)
    return cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


class FlickerMeter:
    """Compares versions of one clip, each under the motion of the version called `input`.

    The motion is estimated here, at full size, and not taken from the steadying that it judges.
    """

    def __init__(self) -> None:
        self._flow: Any = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
        self._previous: dict[str, np.ndarray] = {}
        self._changes: dict[str, list[tuple[float, float]]] = {}
        self._levels: dict[str, list[float]] = {}

    def add(self, versions: dict[str, np.ndarray]) -> None:
        greys = {name: _grey(frame) for name, frame in versions.items()}
        for name, grey in greys.items():
            self._levels.setdefault(name, []).append(float(grey.mean()))
        if self._previous:
            flow, visible = self._motion(greys["input"], self._previous["input"])
            for name, grey in greys.items() if visible.any() else ():
                change = grey - warped(self._previous[name], flow, cv2.INTER_CUBIC)
                broad = cv2.GaussianBlur(change * visible, (0, 0), BROAD_BLUR * min(grey.shape))
                contrast = max(float(grey.std()), 1 / 255)
                sizes = (float(np.abs(each[visible]).mean()) / contrast for each in (change, broad))
                self._changes.setdefault(name, []).append((next(sizes), next(sizes)))
        self._previous = greys

    def scores(self) -> dict[str, dict[str, float]]:
        """`change` and `broad_change` are relative to contrast, `jitter` to mean brightness."""
        scores = {}
        for name, changes in self._changes.items():
            change, broad = np.mean(changes, 0).tolist()
            levels = np.array(self._levels[name])
            jitter = float(np.diff(levels).std() / max(levels.mean(), 1 / 255))
            scores[name] = {"change": change, "broad_change": broad, "jitter": jitter}
        return scores

    def _motion(self, now: np.ndarray, before: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where each pixel was, and whether the flow there and back agrees that it was seen."""
        first, second = ((255 * grey).round().astype(np.uint8) for grey in (now, before))
        back, forth = self._flow.calc(first, second, None), self._flow.calc(second, first, None)
        origins = back + np.indices(now.shape)[::-1].transpose(1, 2, 0)
        inside = ((origins >= 0) & (origins <= np.subtract(now.shape[::-1], 1))).all(2)
        agreed = np.linalg.norm(back + warped(forth, back, cv2.INTER_LINEAR), axis=2) < 1
        return back, inside & agreed


def measure_flicker(
    restorer: Restorer, clip: str, limit: int | None
) -> dict[str, dict[str, float]]:
    """Scores of the input, of frames restored singly, and of steadied ones, before encoding."""
    meter, video, converter, departures = FlickerMeter(), VideoRestorer(restorer), None, []
    with open_video(clip) as reader:
        for frame in islice(reader.frames(), limit):
            converter = converter or Converter(Layout.of(frame))
            rgb = converter.to_rgb(frame)
            single, steadied = restorer.restore(rgb), video.restore(rgb, frame.time)
            meter.add({"input": rgb, "single": single, "steadied": steadied})
            departures.append(np.abs(steadied.astype(np.int32) - single).mean())
    scores = meter.scores()
    # Lag and ghosts would show here, as distance from each frame's own result.
    scores["steadied"]["departure"] = 255 * float(np.mean(departures)) / np.iinfo(rgb.dtype).max
    return scores
