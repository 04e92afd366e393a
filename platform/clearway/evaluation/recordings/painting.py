"""Tests that a model shows what is in the frame, and not what it remembers of the view."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from clearway.datasets.recordings.views import blurred, grey
from clearway.evaluation.results import INPUT
from clearway.evaluation.scoring import Models

Box = tuple[slice, slice]

LANDMARKS = 4
RIM = 12  # Pixels around a landmark from which it is filled in.
LEAST_SHOWN = 0.3  # Fog may hide a landmark anyway. It is then measured against this much of it.
FAINT = 8  # Grey levels.
OBJECT_ROWS, OBJECT_COLUMNS = 4, 3


def find_landmarks(foggy: np.ndarray, clear: np.ndarray, marks: np.ndarray) -> list[Box]:
    """What stands out most from beside it: by turns in the fog too, and on a clear day."""
    half = max(6, max(clear.shape) // 24)
    dim, plain = (each - cv2.blur(each, (2 * half + 1, 1)) for each in (grey(foggy), grey(clear)))
    strengths = [cv2.blur(each * plain, (half, half)) for each in (dim, plain)]
    reach = half + RIM
    near_marks = cv2.dilate(marks.astype(np.uint8), np.ones((2 * reach + 1,) * 2))
    free = np.pad(near_marks[reach:-reach, reach:-reach] == 0, reach)
    boxes: list[Box] = []
    while len(boxes) < LANDMARKS and free.any():
        standing = strengths[len(boxes) % 2]
        row, column = divmod(int(np.where(free, standing, -np.inf).argmax()), free.shape[1])
        boxes.append(np.s_[row - half : row + half, column - half : column + half])
        apart = 2 * reach
        free[max(0, row - apart) : row + apart, max(0, column - apart) : column + apart] = False
    return boxes


def wiped(rgb: np.ndarray, boxes: list[Box]) -> np.ndarray:
    """Each box filled in from its rim."""
    mask = np.zeros(rgb.shape[:2], np.uint8)
    for box in boxes:
        mask[box] = 1
    filled = cv2.inpaint(cv2.medianBlur(rgb, 21), mask, 5, cv2.INPAINT_TELEA)
    return np.where(mask[..., None], cv2.GaussianBlur(filled, (0, 0), 4), rgb)


def _standing_out(rgb: np.ndarray, box: Box) -> np.ndarray:
    """A box's shapes, without the slow changes that its rim or the fog would explain."""
    tones = grey(rgb[box])
    return (tones - cv2.GaussianBlur(tones, (0, 0), len(tones) / 8)).ravel()


def _returned(
    clear: np.ndarray, carried: list[np.ndarray], box: Box, *results: np.ndarray
) -> float:
    """How much of a landmark is in the first result, against how much is in the second."""
    # What the rim carries into the box is in any result, so it is no part of the landmark.
    known = np.stack([_standing_out(each, box) for each in carried], 1)
    landmark = _standing_out(clear, box)
    landmark = landmark - known @ np.linalg.lstsq(known, landmark)[0]
    back, shown = (_standing_out(x, box) @ landmark / (landmark @ landmark + 1) for x in results)
    return float(back / max(shown, LEAST_SHOWN))


def with_faint_objects(
    foggy: np.ndarray, marks: np.ndarray, seed: int
) -> tuple[np.ndarray, list[Box]]:
    """Boat shapes of several sizes all over the frame, most darker than it and some lighter."""
    random, (height, width) = np.random.default_rng(seed), foggy.shape[:2]
    picture, boxes = foggy.astype(np.float32), []
    for row, column in np.ndindex(OBJECT_ROWS, OBJECT_COLUMNS):
        side = max(10, round(max(height, width) * random.uniform(0.02, 0.06)))
        top = int((height - side) * (0.2 + 0.8 * (row + random.uniform(0, 0.6)) / OBJECT_ROWS))
        left = int((width - side) * (column + random.uniform(0.15, 0.85)) / OBJECT_COLUMNS)
        box, shape = np.s_[top : top + side, left : left + side], np.zeros((side, side), np.float32)
        outline = [(0, 5), (3, 5), (3, 1), (6, 1), (6, 5), (10, 5), (8, 9), (1, 9)]
        cv2.fillPoly(shape, [np.array(outline) * (side - 1) // 10], (1.0,))
        lighter = random.uniform() < 0.3 and foggy[box].max() < 200
        if not marks[box].any() and foggy[box].mean() > 2 * FAINT:
            picture[box] += blurred(shape, 0.8)[..., None] * (FAINT if lighter else -FAINT)
            boxes.append(box)
    return picture.round().clip(0, 255).astype(np.uint8), boxes


def _gain(added: np.ndarray, seen: np.ndarray) -> float:
    shape = added - added.mean()
    return float((seen * shape).sum() / ((shape * shape).sum() + 1e-6))


@dataclass
class PaintingTest:
    """One foggy frame's. The mappings are by model, and the pictures start with the input."""

    name: str
    landmarks: list[Box]
    objects: list[Box]
    wiped: dict[str, np.ndarray]
    pasted: dict[str, np.ndarray]
    returned: dict[str, list[float]] = field(default_factory=dict)  # Of each landmark.
    gains: dict[str, list[float]] = field(default_factory=dict)  # Of each object's contrast.


def painting_test(
    name: str, foggy: np.ndarray, clear: np.ndarray, marks: np.ndarray, models: Models, seed: int
) -> PaintingTest:
    landmarks = find_landmarks(foggy, clear, marks)
    without, (pasted, objects) = wiped(foggy, landmarks), with_faint_objects(foggy, marks, seed)
    carried, added = [without, wiped(clear, landmarks)], grey(pasted) - grey(foggy)
    test = PaintingTest(name, landmarks, objects, {INPUT: without}, {INPUT: pasted})
    for row, restore in models.items():
        plain, test.wiped[row], test.pasted[row] = map(restore, (foggy, without, pasted))
        test.returned[row] = [
            _returned(clear, carried, b, test.wiped[row], plain) for b in landmarks
        ]
        seen = grey(test.pasted[row]) - grey(plain)
        test.gains[row] = [_gain(added[box], seen[box]) for box in objects]
    return test
