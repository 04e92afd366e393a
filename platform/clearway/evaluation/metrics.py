"""Every metric: a function, with its convention in the docstring and the rest in `@metric`.

Help texts, tables, reports and `--tolerance` all read `METRICS`. Since `--help` does, each
function imports its own libraries.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import TYPE_CHECKING, TypedDict

from clearway_models.errors import ClearwayError, suggestion

if TYPE_CHECKING:
    import numpy as np
    import torch

    from clearway.evaluation.cases import Pictures
    from clearway.evaluation.detection.precision import Matches

HIGHER, LOWER = 1, -1
COLOURS_AT_ONCE = 2**15  # CIEDE2000 holds dozens of arrays of this length.


class Evidence(Enum):
    """What data holds to judge a result by. The value tells a user how to supply it."""

    TRUTH = "ground truth: use --pairs or --dataset"
    BOXES = "--images and --boxes"
    VIEW = "a clear frame of the same view: use --recordings"
    NOTHING = "only photos"


TRUTH, BOXES, VIEW, NOTHING = Evidence


class Estimate(TypedDict):
    value: float
    low: float | None  # None where one scene is all there is.
    high: float | None


def show_estimate(estimate: Estimate, digits: int, signed: bool = False) -> str:
    style, low, high = f"{'+' if signed else ''}.{digits}f", estimate["low"], estimate["high"]
    interval = "" if low is None or high is None else f" [{low:{style}}, {high:{style}}]"
    return f"{estimate['value']:{style}}{interval}"


@dataclass(frozen=True)
class Metric:
    # `measure(output, pictures, device)` scores one 8-bit RGB output, and the scores are averaged.
    # With BOXES no single photo has a score, so it is `measure(matches, photos)` over many.
    measure: Callable[..., float]
    label: str
    sign: int
    needs: Evidence
    digits: int
    tolerance: float  # The loss that `promote` allows on its other sets.
    default_for: Sequence[Evidence]

    @property
    def meaning(self) -> str:
        return " ".join((self.measure.__doc__ or "").split())

    @property
    def direction(self) -> str:
        """Without truth, the good way is only what a good result tends to do."""
        way = "higher" if self.sign == HIGHER else "lower"
        return f"{way} is usually better" if self.needs == NOTHING else f"{way} is better"

    def show(self, value: float) -> str:
        return f"{value:.{self.digits}f}"

    def show_estimate(self, estimate: Estimate, signed: bool = False) -> str:
        return show_estimate(estimate, self.digits, signed)


METRICS: dict[str, Metric] = {}


def metric(
    label: str,
    better: int,
    needs: Evidence,
    digits: int,
    tolerance: float = 0.0,
    default_for: Sequence[Evidence] = (),
) -> Callable[[Callable[..., float]], Callable[..., float]]:
    """The function's name is the metric's. The first default for some data is its main metric."""

    def add(measure: Callable[..., float]) -> Callable[..., float]:
        entry = Metric(measure, label, better, needs, digits, tolerance, default_for)
        METRICS[measure.__name__] = entry
        return measure

    return add


@metric("PSNR (dB)", HIGHER, TRUTH, digits=2, tolerance=0.2, default_for=[TRUTH])
def psnr(output: np.ndarray, pictures: Pictures, *_: object) -> float:
    """How near each pixel is to the truth, over RGB. Identical pictures count as 100."""
    from clearway_models import metrics

    return metrics.psnr(*_batches(output, pictures)).item()


@metric("SSIM", HIGHER, TRUTH, digits=3, tolerance=0.005, default_for=[TRUTH])
def ssim(output: np.ndarray, pictures: Pictures, *_: object) -> float:
    """How like the truth the local structure is, up to 1, under an 11x11 Gaussian window."""
    from clearway_models import metrics

    return metrics.ssim(*_batches(output, pictures)).item()


@metric("PSNR-Y (dB)", HIGHER, TRUTH, digits=2, tolerance=0.2)
def psnr_y(output: np.ndarray, pictures: Pictures, *_: object) -> float:
    """PSNR of luma alone: the Y of BT.601, from 16 to 235, unrounded, as in BasicSR."""
    from clearway_models import metrics

    return metrics.psnr(*_lumas(output, pictures), rounded=False).item()


@metric("SSIM-Y", HIGHER, TRUTH, digits=3, tolerance=0.005)
def ssim_y(output: np.ndarray, pictures: Pictures, *_: object) -> float:
    """SSIM of luma alone: the Y of BT.601, from 16 to 235, unrounded, as in BasicSR."""
    from clearway_models import metrics

    return metrics.ssim(*_lumas(output, pictures), rounded=False).item()


@metric("CIEDE2000", LOWER, TRUTH, digits=2, tolerance=0.2, default_for=[TRUTH])
def ciede2000(output: np.ndarray, pictures: Pictures, *_: object) -> float:
    """The mean difference in colour from the truth, as sRGB under D65. About 1 is just visible."""
    from skimage.color import deltaE_ciede2000, rgb2lab
    from skimage.util import img_as_float32

    assert pictures.truth is not None
    both, total = (pictures.truth.reshape(-1, 3), output.reshape(-1, 3)), 0.0
    for start in range(0, len(both[0]), COLOURS_AT_ONCE):
        labs = (rgb2lab(img_as_float32(each[start : start + COLOURS_AT_ONCE])) for each in both)
        total += deltaE_ciede2000(*labs).sum(dtype=float)
    return float(total / len(both[0]))


# No default: it downloads VGG-16 and takes seconds a photo on a CPU.
@metric("LPIPS", LOWER, TRUTH, digits=3, tolerance=0.005)
def lpips(output: np.ndarray, pictures: Pictures, device: torch.device) -> float:
    """How unlike the truth it looks to VGG-16 (LPIPS 0.1, at full size). Identical is 0."""
    from clearway.evaluation.perceptual import load_lpips

    return load_lpips(device)(*_batches(output, pictures)).item()


@metric("Structure", HIGHER, VIEW, digits=3, tolerance=0.005, default_for=[VIEW])
def structure(output: np.ndarray, pictures: Pictures, *_: object) -> float:
    """How like the clear view's its edges and textures are, up to 1, however bright either is.
    Fog and noise lower it. The sky, captions and what has moved are left out.
    """
    from clearway.evaluation.recordings import likeness

    return likeness.structure(output, pictures)


@metric("View SSIM", HIGHER, VIEW, digits=3, tolerance=0.005, default_for=[VIEW])
def view_ssim(output: np.ndarray, pictures: Pictures, *_: object) -> float:
    """SSIM of brightness against the clear view, on the same pixels. The day's light counts."""
    from clearway.evaluation.recordings import likeness

    return likeness.ssim(output, pictures)


@metric("mAP50", HIGHER, BOXES, digits=1, tolerance=0.5, default_for=[BOXES])
def map50(matches: Matches, photos: np.ndarray) -> float:
    """The detector's average precision at an overlap of 0.5, from 0 to 100, over the classes."""
    import numpy as np

    by_class = np.ma.masked_invalid(matches.average_precision(photos))
    return float(by_class.mean()) if by_class.count() else np.nan


@metric("Contrast", HIGHER, NOTHING, digits=3, default_for=[NOTHING])
def contrast(output: np.ndarray, *_: object) -> float:
    """The standard deviation of luma, from 0 to 0.5. Haze lowers it; noise and halos raise it."""
    import cv2

    return float(cv2.meanStdDev(cv2.cvtColor(output, cv2.COLOR_RGB2GRAY))[1].item() / 255)


@metric("Dark channel", LOWER, NOTHING, digits=3, default_for=[NOTHING])
def dark_channel(output: np.ndarray, *_: object) -> float:
    """The mean of the darkest value within 15x15 pixels, from 0 to 1 (He, Sun and Tang 2009).
    Haze raises it, and so does brightening a dark photo; noise and mere darkening lower it.
    """
    import cv2

    window = cv2.getStructuringElement(cv2.MORPH_RECT, (15, 15))
    return float(cv2.erode(output.min(2), window).mean() / 255)


@metric("Clipped (%)", LOWER, NOTHING, digits=2, default_for=[BOXES, NOTHING])
def clipped(output: np.ndarray, *_: object) -> float:
    """The share of pixels with a channel at 255. A rise means blown highlights."""
    return float((output.max(2) == 255).mean() * 100)


@metric("Black (%)", LOWER, NOTHING, digits=2, default_for=[BOXES, NOTHING])
def black(output: np.ndarray, *_: object) -> float:
    """The share of pixels with no channel above 2 of 255. A rise means crushed shadows."""
    return float((output.max(2) <= 2).mean() * 100)


# No default: it needs its authors' model, and refuses small or flat pictures.
@metric("NIQE", LOWER, NOTHING, digits=2)
def niqe(output: np.ndarray, *_: object) -> float:
    """How far the grey picture's local statistics are from those of pristine photos (Mittal,
    Soundararajan and Bovik 2013). It is blind to colour, and can prefer haze to a clear view.
    """
    from clearway.evaluation import naturalness

    return naturalness.niqe(output)


def _batches(output: np.ndarray, pictures: Pictures) -> tuple[torch.Tensor, torch.Tensor]:
    from clearway.datasets.samples import as_batch

    assert pictures.truth is not None
    return as_batch(output), as_batch(pictures.truth)


def _lumas(output: np.ndarray, pictures: Pictures) -> tuple[torch.Tensor, torch.Tensor]:
    import torch

    from clearway.datasets.samples import as_batch
    from clearway_models.colour import luma
    from clearway_models.metrics import STRIP_ROWS

    def plane(rgb: np.ndarray) -> torch.Tensor:
        strips = (rgb[top : top + STRIP_ROWS] for top in range(0, len(rgb), STRIP_ROWS))
        return torch.cat([(16 + 219 * luma(as_batch(strip))) / 255 for strip in strips], 2)

    assert pictures.truth is not None
    return plane(output), plane(pictures.truth)


def choose_metrics(names: Sequence[str], available: Evidence) -> list[str]:
    """`names` once checked, or the defaults for such data. The first is the main metric."""
    chosen = list(dict.fromkeys(name.lower() for name in names))
    for name in chosen:
        if name not in METRICS:
            raise ClearwayError(f"unknown metric '{name}'; {suggestion(name, METRICS)}")
        if METRICS[name].needs not in (available, NOTHING):
            raise ClearwayError(f"the metric '{name}' needs {METRICS[name].needs.value}")
    defaults = [name for name, each in METRICS.items() if available in each.default_for]
    return chosen or sorted(defaults, key=lambda name: METRICS[name].needs != available)


def tolerances() -> dict[str, float]:
    """Of the metrics that can decide a promotion."""
    return {name: each.tolerance for name, each in METRICS.items() if each.needs != NOTHING}
