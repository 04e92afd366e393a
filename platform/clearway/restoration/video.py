"""Restores a video frame by frame."""

import numpy as np

from clearway.restoration.restorer import Restorer, check_strength


class VideoRestorer:
    def __init__(self, restorer: Restorer, strength: float = 1.0) -> None:
        check_strength(strength)
        self.restorer, self.strength = restorer, strength

    def expect_frames(self, count: int) -> None:
        self.restorer.expect_frames(count)

    def observe(self, frame: np.ndarray, seconds: float) -> None:
        return None

    def apply(self, frame: np.ndarray, observed: None) -> np.ndarray:
        return self.restorer.restore(frame, self.strength)
