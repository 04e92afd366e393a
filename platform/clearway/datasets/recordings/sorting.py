"""Sorts frames by view and by weather, and holds out the days that will judge a model."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from itertools import pairwise

import cv2
import numpy as np

from clearway.datasets.recordings.frames import Frame, Kind, scene_of

DUPLICATE = 0.4  # Grey levels between two thumbnails.
# Correlations with a view's mean pattern. Unrelated views measured up to 0.2, dense fog from 0.2.
SAME_VIEW, SAME_VIEW_IN_FOG = 0.3, 0.15
# Contrast, as a share of the view's best. Overcast days measured 0.8, and thin fog 0.5.
FOGGY, DULL = 0.55, 0.72
HELD_SHARE = 0.25


def grouped[Key: Hashable](
    frames: Iterable[Frame], key: Callable[[Frame], Key]
) -> dict[Key, list[Frame]]:
    groups = defaultdict(list)
    for frame in frames:
        groups[key(frame)].append(frame)
    return dict(groups)


def without_duplicates(frames: Sequence[Frame]) -> list[Frame]:
    """In order of camera and time, less copies and those that repeat the last one kept."""
    kept: list[Frame] = []
    known = set()
    for frame in sorted(frames, key=lambda each: (each.camera, each.time or 0)):
        pixels = frame.thumbnail.tobytes()
        change = cv2.absdiff(frame.thumbnail, kept[-1].thumbnail).mean() if kept else np.inf
        if pixels not in known and change > DUPLICATE:
            kept.append(frame)
            known.add(pixels)
    return kept


def _edges(frame: Frame) -> np.ndarray:
    """Of the logarithm, so that exposure does not count."""
    tones = np.log(scene_of(frame.thumbnail).astype(np.float32).mean(2) + 12)
    return cv2.GaussianBlur(tones, (0, 0), 0.7) - cv2.GaussianBlur(tones, (0, 0), 2.5)


def pattern(frame: Frame) -> np.ndarray:
    """A unit vector of where the edges are, however faint, but for the horizon that all have."""
    edges = _edges(frame)
    edges -= edges.mean(1, keepdims=True)
    edges /= np.sqrt(cv2.GaussianBlur(edges * edges, (0, 0), 4) + 0.004**2)
    return edges.ravel() / (np.linalg.norm(edges) + 1e-6)


def _find_views(frames: Sequence[Frame]) -> None:
    """The clearest frames found the views, so that foggy ones have something to join."""
    patterns = {frame: pattern(frame) for frame in frames}
    sums = np.zeros((len(frames), max(map(len, patterns.values()), default=0)), np.float32)
    means = sums.copy()
    founders: list[Frame] = []
    for frame in sorted(frames, key=lambda each: each.fog):
        likeness = means[: len(founders)] @ patterns[frame]
        faded = frame.fog - np.array([each.fog for each in founders]) > 0.3
        likeness[likeness < np.where(faded, SAME_VIEW_IN_FOG, SAME_VIEW)] = 0
        frame.view = int(likeness.argmax()) if likeness.any() else len(founders)
        if frame.view == len(founders):
            founders.append(frame)
        sums[frame.view] += patterns[frame]
        means[frame.view] = sums[frame.view] / (np.linalg.norm(sums[frame.view]) + 1e-6)


def contrasts(view: Sequence[Frame]) -> np.ndarray:
    """How much of the view's edges each frame shows, as a share of what the best ones do."""

    def cells(plane: np.ndarray) -> np.ndarray:
        return cv2.resize(plane, (12, 8), interpolation=cv2.INTER_AREA)

    clearest = sorted(view, key=lambda frame: frame.fog)[: len(view) // 2 + 1]
    usual = np.median([_edges(frame) for frame in clearest], 0)
    strength = np.sqrt(cells(usual * usual)) + 1e-6
    shown = np.array([(cells(_edges(frame) * usual) / strength).sum() for frame in view])
    return shown / max(np.quantile(shown, 0.9), 1e-6)


def _sort_view(view: Sequence[Frame]) -> None:
    shown, least = contrasts(view), min(frame.fog for frame in view)
    # A ship or a turn of the camera lowers that contrast too, so the fog score must agree.
    hazier = np.array([frame.fog > max(0.3, least + 0.1) for frame in view])
    # A distant shore looks foggy on its best day, which is as clear as that view gets.
    varies = (hazier & (shown < FOGGY)).any() and least < 0.8
    for frame, contrast, hazy in zip(view, shown, hazier, strict=True):
        if (frame.fog >= 0.5 and (contrast < DULL or not varies)) or (hazy and contrast < FOGGY):
            frame.kind = "fog"
        else:  # Faint haze is no truth, and must not be learnt as something to leave alone.
            frame.kind = "skip" if hazy and contrast < DULL else "clear"


def sort_frames(frames: Sequence[Frame], given: Mapping[str, Kind]) -> dict[str, Kind]:
    """Sets each frame's `kind` and `view`. Frames of one view are judged against each other.

    Kinds that are `given` by name overrule that. Returns those that made a difference.
    """
    by_day = [f for f in frames if f.darkness < 0.5 or given.get(f.name) in ("clear", "fog")]
    for frame in frames:
        frame.kind = "night"
    _find_views(by_day)
    for view in grouped(by_day, lambda frame: frame.view).values():
        _sort_view(view)
    corrections = {}
    for frame in frames:
        found = "night" if frame.darkness >= 0.5 else frame.kind
        frame.kind = given.get(frame.name, found)
        if frame.kind != found:
            corrections[frame.name] = frame.kind
    return corrections


def _last_stretch(frames: Sequence[Frame]) -> list[Frame]:
    count = round(1.2 * HELD_SHARE * len(frames))
    return list(frames[len(frames) - count :])


def hold_out(frames: Sequence[Frame]) -> None:
    """Whole days of each camera, or the last stretch of a kind of weather that has only one."""
    for own in grouped(frames, lambda frame: frame.camera).values():
        foggy = [frame for frame in own if frame.kind == "fog"]
        sizes = Counter(frame.day for frame in foggy)
        held: set[str] = set()
        # The longest fog stays for training. Short ones give the most days to judge by.
        for day, _ in pairwise(sorted(sizes, key=sizes.__getitem__)):
            if sum(sizes[each] for each in held) < HELD_SHARE * len(foggy):
                held.add(day)
        fair = sorted({frame.day for frame in own if frame.kind == "clear"} - sizes.keys())
        held.update(fair[1::3])
        for frame in own:
            frame.held_out = frame.day in held
        # A view needs both kinds on both sides: to learn from, and to be judged by.
        for alike in grouped(own, lambda frame: (frame.view, frame.kind)).values():
            if alike[0].kind in ("fog", "clear") and len({each.held_out for each in alike}) == 1:
                _split_stretch(alike, own)


def _split_stretch(alike: Sequence[Frame], camera: Sequence[Frame]) -> None:
    """For frames of one view and kind that all fell on one side."""
    kind, view = alike[0].kind, alike[0].view
    paired = {frame.kind for frame in camera if frame.view == view} >= {"fog", "clear"}
    if kind == "fog" and any(frame.held_out for frame in camera if frame.kind == "fog"):
        return
    if paired or (len(alike) > 2 and not any(f.held_out for f in camera if f.kind == kind)):
        last = _last_stretch(alike)
        for frame in alike:
            frame.held_out = frame in last
