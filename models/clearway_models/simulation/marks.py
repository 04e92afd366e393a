"""Finds the bars, privacy masks and captions that a photo came with, so that they stay unfogged.

All three are drawn by software, so they have tones that are flatter or purer than a scene's.
"""

import math

import cv2
import numpy as np

BLACK, WHITE = 28, 215  # The tones beyond which a pixel may be ink, or what ink is drawn on.
MARGIN = 0.2  # Captions lie within this share of the height from the top or the bottom.
FEWEST_LETTERS = 6


def _bars(grey: np.ndarray) -> np.ndarray:
    """Black rows or columns from an edge, which end in a step. A night sky fades instead."""
    found = np.zeros(grey.shape, bool)
    for turns in range(4):
        lines = np.rot90(grey, turns)
        black = (lines[: len(lines) // 3] <= BLACK).mean(1) > 0.97
        count = int(black.argmin())
        paired = count < len(lines) / 30 or np.median(lines[-count // 2 :]) <= BLACK
        if count and paired and (lines[count + 1] > BLACK).mean() > 0.5:
            np.rot90(found, turns)[: count + 1] = True
    return found


def _masks(grey: np.ndarray) -> np.ndarray:
    """Upright rectangles of one tone that stand out from all that is around them."""
    found = np.zeros(grey.shape, bool)
    flat = cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((5, 5))) <= 2
    _, _, boxes, _ = cv2.connectedComponentsWithStats(flat.view(np.uint8))
    for left, top, width, height, area in boxes[1:][boxes[1:, 4] > grey.size / 500]:
        if area < 0.85 * width * height or min(width, height) < 8 or area > grey.size / 4:
            continue
        tone = int(np.median(grey[top : top + height, left : left + width]))
        around = np.s_[max(0, top - 7) : top + height + 7, max(0, left - 7) : left + width + 7]
        same = np.abs(grey[around].astype(int) - tone) <= 8
        rows, columns = same.mean(1) > 0.5, same.mean(0) > 0.5
        block = rows[:, None] & columns
        if tone < WHITE and same[block].mean() > 0.98 and (~block).sum() > 4 * (width + height):
            found[around] |= block & (same[~block].mean() < 0.15)
    return found


def _lines_of_text(ink: np.ndarray, height: int) -> list[tuple[slice, slice]]:
    """Rows of small shapes that share their top and their bottom, as digits and capitals do."""
    _, _, boxes, _ = cv2.connectedComponentsWithStats(ink.view(np.uint8))
    left, top, wide, tall, area = boxes[1:].T
    letter = (tall >= 5) & (tall < height / 12) & (wide < 6 * tall) & (area < 0.85 * wide * tall)
    lines = []
    for row, size in sorted({*zip(top[letter], tall[letter], strict=True)}):
        level = letter & (np.abs(top - row) <= 1) & (np.abs(top + tall - row - size) <= 1)
        order = np.flatnonzero(level)[left[level].argsort()]
        gaps = left[order][1:] - (left + wide)[order][:-1]
        for run in np.split(order, np.flatnonzero(gaps > 6 * size) + 1):
            span = np.ptp(left[run]) + size
            if len(run) >= FEWEST_LETTERS and wide[run].sum() > max(3 * size, span / 4):
                rows = slice(max(0, row - size // 3), row + size + size // 3 + 1)
                start, end = left[run[0]] - 2 * size, (left + wide)[run[-1]] + 2 * size
                lines.append((rows, slice(max(0, start), end)))
    return lines


def _captions(rgb: np.ndarray, height: int) -> np.ndarray:
    """Light or dark text in a strip, with any outline, box or banner of the opposite tone."""
    found = np.zeros(rgb.shape[:2], bool)
    stroke = np.ones((max(5, height // 50) | 1,) * 2)
    brightest = np.maximum.reduce(cv2.split(rgb))
    for tones in (brightest, 255 - brightest):
        ink = (tones > 150) & (cv2.morphologyEx(tones, cv2.MORPH_TOPHAT, stroke) > 70)
        for line in _lines_of_text(ink, height):
            if np.quantile(tones[line][ink[line]], 0.9) < WHITE:
                continue  # A row of windows or posts is never so pure.
            behind = tones[line][~ink[line]]
            if np.median(behind) > BLACK:
                outline = tones[line] <= BLACK
                found[line] |= cv2.dilate(ink[line].astype(np.uint8), np.ones((2, 2))) > 0
                found[line] |= outline
            else:
                found |= _box_around(line, tones <= BLACK)
    return found


def _box_around(line: tuple[slice, slice], plain: np.ndarray) -> np.ndarray:
    """`line`, grown on each side for as long as its next row or column is `plain`."""
    found = np.zeros(plain.shape, bool)
    found[line] = True
    size = line[0].stop - line[0].start
    for turns, most in ((1, None), (3, None), (0, size), (2, size)):
        box, tones = np.rot90(found, turns), np.rot90(plain, turns)
        first, across = int(box.any(1).argmax()), box.any(0)
        outwards = tones[:first, across][::-1][:most].mean(1) > 0.6
        box[first - int(np.append(outwards, False).argmin()) : first, across] = True
    return found


def find_marks(rgb: np.ndarray) -> np.ndarray:
    """An (H, W) mask of a uint8 photo's marks."""
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    found, margin = _bars(grey) | _masks(grey), math.ceil(MARGIN * len(rgb))
    for strip in (slice(None, margin), slice(-margin, None)):
        found[strip] |= _captions(rgb[strip], len(rgb))
    return found


def painted_out(rgb: np.ndarray, marks: np.ndarray) -> np.ndarray:
    """The photo with its marks in the colours beside them, so that a banner hides no sky."""
    if not marks.any():
        return rgb
    wider = cv2.dilate(marks.astype(np.uint8), np.ones((5, 5)))
    if wider.all():
        return rgb
    _, nearest = cv2.distanceTransformWithLabels(
        wider, cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    return rgb[wider == 0][nearest.astype(np.intp) - 1]
