"""Learns a fixed view from its frames: the scene without what moves, its marks, depth and noise."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch

from clearway.datasets.recordings.frames import THUMBNAIL, Frame, evenly, read_frames, scene_of
from clearway.datasets.recordings.sorting import contrasts, grouped, pattern
from clearway.datasets.samples import as_batch
from clearway_models.simulation.depth import prior_depth
from clearway_models.simulation.marks import find_marks, painted_out
from clearway_models.simulation.measuring import measure_air

MOST_VIEWS, PLATE_FRAMES, FOGGY_FRAMES = 12, 5, 32
AIR_SIZE = (96, 72)
MOST_SHIFT = 0.04  # Of the width: a mast sways, and a camera comes back not quite to its preset.
STILL = 0.3  # The least correlation of edges between two clear frames of a fixed view.


def blurred(plane: np.ndarray, sigma: float) -> np.ndarray:
    """A Gaussian blur of floats, by way of a smaller picture if it is wide."""
    if sigma < 8:
        return cv2.GaussianBlur(plane, (0, 0), sigma)
    small = cv2.resize(plane, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
    return cv2.resize(cv2.GaussianBlur(small, (0, 0), sigma / 4), plane.shape[1::-1])


def grey(rgb: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(rgb.astype(np.float32), cv2.COLOR_RGB2GRAY)


def edges(rgb: np.ndarray) -> np.ndarray:
    tones = grey(rgb)
    return blurred(tones, 1) - blurred(tones, 4)


def aligned(rgb: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """`rgb` at the size of `reference`, and shifted onto it if the camera has moved a little."""
    size = reference.shape[1::-1]
    rgb = cv2.resize(rgb, size, interpolation=cv2.INTER_AREA)
    ours, theirs = (np.tanh(scene_of(edges(each)) / 4) for each in (rgb, reference))
    reach = max(2, round(MOST_SHIFT * size[0]))
    match = cv2.matchTemplate(theirs, ours[reach:-reach, reach:-reach], cv2.TM_CCORR)
    # By whole pixels, since resampling would smooth the noise away.
    shift = np.subtract(cv2.minMaxLoc(match)[3], reach)
    matrix = np.column_stack([np.eye(2), shift])
    return cv2.warpAffine(
        rgb, matrix, size, flags=cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE
    )


def softly_lit(clear: Sequence[Frame], foggy: Sequence[Frame]) -> list[Frame]:
    """The clear frames that are most like fog in their light, from as many days as there are."""
    wanted = np.sum([pattern(frame) for frame in foggy], 0)
    shown = contrasts(clear)
    crisp = [f for f, each in zip(clear, shown, strict=True) if each >= np.quantile(shown, 0.25)]
    ranked = sorted(crisp, key=lambda frame: -float(pattern(frame) @ wanted))
    days = grouped(ranked, lambda frame: frame.day)
    return sorted(ranked, key=lambda f: ranked.index(f) * (1 + days[f.day].index(f)))[:PLATE_FRAMES]


def plate_of(pictures: Sequence[np.ndarray]) -> np.ndarray | None:
    """The scene without noise, ships and cars. None if the camera itself moves."""
    stack = [aligned(each, pictures[0]) for each in pictures]
    if len(stack) > 1:
        alike = np.corrcoef([scene_of(edges(each)).ravel() for each in stack])
        if np.median(alike[np.triu_indices(len(stack), 1)]) < STILL:
            return None
    return np.median(stack, 0).round().astype(np.uint8)


def _in_usual_light(plate: np.ndarray, marks: np.ndarray, clear: Sequence[Frame]) -> np.ndarray:
    """Soft light is often that of dusk, so the tones are those of a fairly bright day."""
    days = grouped(clear, lambda frame: frame.day).values()
    usual = np.quantile([np.median([f.thumbnail for f in day], 0) for day in days], 2 / 3, 0)
    own = cv2.resize(plate, THUMBNAIL, interpolation=cv2.INTER_AREA)
    gain = cv2.medianBlur(((usual + 8) / (own + 8.0)).astype(np.float32), 5)
    relit = plate * cv2.resize(blurred(gain, 3), plate.shape[1::-1])
    return np.where(marks[..., None], plate, relit.round().clip(0, 255).astype(np.uint8))


def noise_of(rgb: np.ndarray) -> float:
    """In grey levels, where the picture is smoothest."""
    tones = scene_of(grey(rgb))
    power = cv2.resize((tones - blurred(tones, 2)) ** 2, (16, 12), interpolation=cv2.INTER_AREA)
    return float(np.sqrt(np.quantile(power, 0.3)))


@dataclass(frozen=True)
class Fogged:
    """A foggy frame, and its air at the size of a thumbnail."""

    frame: Frame
    transmission: np.ndarray
    airlight: np.ndarray  # In grey levels.


@dataclass(frozen=True)
class View:
    plate: np.ndarray
    made_from: list[Frame]
    marks: np.ndarray
    depth: np.ndarray  # At the size of a thumbnail.
    foggy: list[Fogged]
    noise: float


def paired_views(frames: Sequence[Frame]) -> dict[int, list[Frame]]:
    """The frames of each view that has both kinds of weather, for those with the most fog."""
    views = grouped([f for f in frames if f.kind in ("fog", "clear")], lambda frame: frame.view)
    foggy = {view: sum(frame.kind == "fog" for frame in own) for view, own in views.items()}
    paired = [view for view in views if view >= 0 and 0 < foggy[view] < len(views[view])]
    return {view: views[view] for view in sorted(paired, key=lambda v: -foggy[v])[:MOST_VIEWS]}


def learn_view(frames: Sequence[Frame], size: int) -> View | None:
    """From the frames of one view. None if the camera moves."""
    foggy = evenly([frame for frame in frames if frame.kind == "fog"], FOGGY_FRAMES)
    clear = [frame for frame in frames if frame.kind == "clear"]
    soft = softly_lit(clear, foggy)
    if (plate := plate_of(read_frames(soft, size))) is None:
        return None
    marks = find_marks(plate)
    plate = _in_usual_light(plate, marks, clear)
    pictures = [aligned(each, plate) for each in read_frames(foggy, size)]

    def small(rgb: np.ndarray) -> torch.Tensor:
        inner = painted_out(rgb, marks)[3:-3, 3:-3]  # Many cameras leave a line along the rim.
        return as_batch(cv2.resize(inner, AIR_SIZE, interpolation=cv2.INTER_AREA))

    guess = prior_depth(as_batch(painted_out(plate, marks)))
    guess = torch.nn.functional.adaptive_avg_pool2d(guess, AIR_SIZE[::-1])
    air = measure_air(torch.cat([small(each) for each in pictures]), small(plate), guess)
    airlights = (255 * air.airlight.permute(0, 2, 3, 1)).contiguous().numpy()
    fogged = map(Fogged, foggy, air.transmission[:, 0].numpy(), airlights)
    noise = float(np.median([noise_of(each) for each in pictures]))
    return View(plate, soft, marks, air.depth[0, 0].numpy(), list(fogged), noise)
