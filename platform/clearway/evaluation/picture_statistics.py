"""What can be measured on an 8-bit RGB picture that has no ground truth."""

import cv2
import numpy as np


def contrast(picture: np.ndarray) -> float:
    """RMS contrast: the standard deviation of luma in [0, 1]."""
    return float(cv2.meanStdDev(_luma(picture))[1].item() / 255)


def dark_channel(picture: np.ndarray) -> float:
    """The mean of the darkest value near each pixel, which haze raises (He, Sun, Tang 2009)."""
    return float(cv2.erode(picture.min(2), np.ones((15, 15), np.uint8)).mean() / 255)


def clipped(picture: np.ndarray) -> float:
    """The percentage of pixels with a channel at its maximum."""
    return float((picture.max(2) == 255).mean() * 100)


def black(picture: np.ndarray) -> float:
    """The percentage of pixels with no channel above 2 of 255."""
    return float((picture.max(2) <= 2).mean() * 100)


def apparent_conditions(picture: np.ndarray) -> dict[str, float]:
    """Haze and darkness from 0 to 1, estimated. The brightest pixels stand in for the airlight."""
    luma = _luma(picture)
    airlight = max(float(np.percentile(luma, 99.9)), 1) / 255
    return {
        "haze": min(dark_channel(picture) / airlight, 1),
        "darkness": 1 - luma.mean().item() / 255,
    }


def _luma(picture: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)


STATISTICS = {measure.__name__: measure for measure in (contrast, dark_channel, clipped, black)}
