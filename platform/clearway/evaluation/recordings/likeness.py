"""How like the clear view a restored frame is."""

from dataclasses import dataclass

import cv2
import numpy as np
from skimage.metrics import structural_similarity

from clearway.datasets.recordings.views import View, blurred, grey
from clearway.evaluation.cases import Pictures
from clearway_models.simulation.depth import FAR

FAINTEST = 0.01  # The contrast under which two patches count as alike.


@dataclass(frozen=True, kw_only=True)
class ViewPictures(Pictures):
    truth: np.ndarray
    judged: np.ndarray
    marks: np.ndarray


def _contrast(rgb: np.ndarray) -> np.ndarray:
    """Edges of the logarithm, which a brighter or a shaded scene leaves as they are."""
    tones = np.log(grey(rgb) + 16)
    return blurred(tones, 1) - blurred(tones, 6)


def judged_pixels(foggy: np.ndarray, view: View) -> np.ndarray:
    """All but the sky, the marks, and whatever the frame shows that the clear view lacks."""
    ours, theirs = (blurred(_contrast(each) ** 2, 4) for each in (foggy, view.plate))
    moved = ours > 3 * theirs + (2 * FAINTEST) ** 2
    left_out = cv2.dilate((moved | view.marks).astype(np.uint8), np.ones((9, 9))) > 0
    ground = ~left_out & (cv2.resize(view.depth, foggy.shape[1::-1]) < FAR - 2)
    return ground if ground.any() else ~left_out | left_out.all()


def structure(rgb: np.ndarray, view: Pictures) -> float:
    """The mean of two scores: edges miss a veil and fine noise, and SSIM hardly sees contrast."""
    assert isinstance(view, ViewPictures)
    ours, theirs = _contrast(rgb), _contrast(view.truth)
    shared, power = blurred(2 * ours * theirs, 6), blurred(ours * ours + theirs * theirs, 6)
    alike = float(((shared + FAINTEST**2) / (power + FAINTEST**2))[view.judged].mean())
    exposure = grey(view.truth)[view.judged].mean() / (grey(rgb)[view.judged].mean() + 1e-3)
    return (alike + ssim(rgb * exposure, view)) / 2


def ssim(rgb: np.ndarray, view: Pictures) -> float:
    """Under a 7x7 window."""
    assert isinstance(view, ViewPictures)
    _, scores = structural_similarity(grey(rgb), grey(view.truth), data_range=255, full=True)
    return float(scores[view.judged].mean())
