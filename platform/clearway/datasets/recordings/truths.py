"""Makes a truth for a real foggy frame from the clear view.

The clear view itself would teach a network to draw it. So the truth has only what the frame shows
of it, and both lose landmarks and gain faint objects.
"""

from collections.abc import Callable

import cv2
import numpy as np

from clearway.datasets.recordings.views import Fogged, View, blurred, grey

Teacher = Callable[[np.ndarray], np.ndarray]  # The model that training starts from.

THINNING = 8  # The truth has fog of transmission 1 - (1 - t) ** THINNING.
LEAST_SHOWN = 0.1  # The transmission under which no detail is asked for.
WIDE = 20  # The blur, in pixels, that leaves tones and no shapes.
MOST_GAIN = 6.0
OVER_TEACHER = 1.2  # The truth shows a new object this much better than the teacher does.
OBJECTS, WIPES = 16, 3


def _varied(
    rgb: np.ndarray, fog: Fogged, view: View, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The frame in another day's light and thinner or thicker fog, and its transmission."""
    size = rgb.shape[1::-1]
    through = cv2.resize(fog.transmission, size)[..., None]
    change = random.uniform(-0.7, 1.0)
    kept: np.float32 | np.ndarray
    if change < -0.22:
        kept = np.float32(random.uniform(0.3, 0.9))
        other, through = view.plate, 1 - kept * (1 - through)
    else:
        kept = np.maximum(through ** max(0, change), 0.3)
        other, through = cv2.resize(fog.airlight, size), through * kept
    grain = cv2.GaussianBlur(random.standard_normal(size[::-1], np.float32), (0, 0), 0.6)[..., None]
    foggy = kept * rgb + (1 - kept) * other + 2 * view.noise * np.sqrt(1 - kept**2) * grain
    warmth = random.normal(0, 0.025) * np.array([1, 0, -1]) + random.normal(0, 0.008, 3)
    light = np.exp(random.normal(0, 0.06) + warmth).astype(np.float32)
    return foggy * light, through


def _wipe(pictures: list[np.ndarray], plate: np.ndarray, random: np.random.Generator) -> None:
    """Takes a landmark out of each picture, as when a ship has left."""
    height, width = plate.shape[:2]
    across = cv2.resize(
        np.abs(cv2.Sobel(grey(plate), -1, 1, 0)), (32, 24), None, 0, 0, cv2.INTER_AREA
    )
    odds = across.ravel().astype(float) ** 2 + 1e-6
    row, column = divmod(random.choice(odds.size, p=odds / odds.sum()), 32)
    tall, wide = random.uniform(0.02, 0.08, 2) * (height, width)
    rows = slice(*np.clip((row + 0.5) * height / 24 + np.array([-tall, tall]), 0, None).astype(int))
    left, right = np.clip((column + 0.5) * width / 32 + np.array([-wide, wide]), 4, width - 4)
    start, end = int(left), int(right)
    along = np.linspace(0, 1, end - start, dtype=np.float32)[:, None]
    for picture in pictures:
        sides = (picture[rows, at - 4 : at + 4].mean(1, keepdims=True) for at in (start, end))
        first, last = (cv2.blur(side, (1, 5)) for side in sides)
        picture[rows, start:end] = first + along * (last - first)


def _faint_objects(
    height: int, width: int, random: np.random.Generator
) -> list[tuple[tuple[slice, slice], np.ndarray]]:
    """Where each lies, and the grey levels that it adds."""
    objects = []
    for _ in range(OBJECTS):
        radius = np.exp(random.uniform(np.log(4), np.log(min(height, width) / 20)))
        tall, wide = np.maximum(2, radius * np.exp(random.normal(0, 0.3, 2)).clip(0.5, 1.6))
        down, across = (np.arange(-int(1.5 * n) - 2, int(1.5 * n) + 3) for n in (tall, wide))
        corners = random.choice([2, 8])
        reach = ((down[:, None] / tall) ** corners + (across / wide) ** corners) ** (1 / corners)
        rim = np.exp(random.uniform(0, np.log(min(tall, wide)))) / min(tall, wide)
        cover = np.clip((1 - reach) / rim + 0.5, 0, 1)[..., None]
        levels = random.choice([-1, -1, 1]) * np.exp(random.uniform(np.log(3), np.log(16)))
        top, left = random.integers(0, (height - len(down), width - len(across)))
        place = np.s_[top : top + len(down), left : left + len(across)]
        objects.append((place, (cover * levels * random.normal(1, 0.1, 3)).astype(np.float32)))
    return objects


def _bytes(picture: np.ndarray) -> np.ndarray:
    return picture.round().clip(0, 255).astype(np.uint8)


def real_pair(
    rgb: np.ndarray, fog: Fogged, view: View, teacher: Teacher, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A variation of the aligned foggy frame `rgb`, and its truth."""
    foggy, through = _varied(rgb.astype(np.float32), fog, view, random)
    plate = view.plate.astype(np.float32)
    for _ in range(random.integers(WIPES + 1)):
        _wipe([foggy, plate], view.plate, random)
    foggy = _bytes(foggy).astype(np.float32)
    taught = teacher(_bytes(foggy)).astype(np.float32)

    # The teacher's result takes the clear view's tones, as far as anything shows through.
    change = (1 - (1 - through) ** THINNING) * (plate - taught)
    toned = blurred(change, WIDE)
    # It takes the detail too, but not where fog hides it, or where the frame shows something else.
    ours, theirs = (blurred((x - blurred(x, 8)) ** 2, 4) for x in (grey(foggy), grey(plate)))
    moved = blurred((ours > 2 * theirs + 40).astype(np.float32), 4)[..., None]
    same = (1 - 2 * moved).clip(0, 1) * (through / LEAST_SHOWN - 0.5).clip(0, 1)
    truth = taught + toned + same * (change - toned)

    objects, before = _faint_objects(len(rgb), rgb.shape[1], random), foggy.copy()
    for place, added in objects:
        foggy[place] += added
    response = teacher(_bytes(foggy)) - taught
    for place, added in objects:
        taught_gain = (response[place] * added).sum() / (added * added).sum()
        gain = OVER_TEACHER * np.clip(taught_gain, 1, MOST_GAIN)
        truth[place] += gain * added * (before[place] + added < 255)
    marks = view.marks[..., None]
    return np.where(marks, rgb, _bytes(foggy)), np.where(marks, rgb, _bytes(truth))
