"""Restores the frames of one video in order, without flicker."""

import numpy as np
from torch import Tensor

from clearway.restoration.pixels import as_array, as_tensor, check_array
from clearway.restoration.reducing import VIDEO_STEPS, reduction_for
from clearway.restoration.restorer import Restorer, check_strength
from clearway.video.motion import Motion, MotionTracker
from clearway.video.steadying import ContextMemory, OutputMemory
from clearway_models.errors import ClearwayError


class VideoRestorer:
    """Remembers earlier frames, so each video needs its own. They may share a `Restorer`."""

    def __init__(self, restorer: Restorer, strength: float = 1.0) -> None:
        check_strength(strength)
        self.restorer, self.strength = restorer, strength
        self.reset()

    def reset(self) -> None:
        """Forget earlier frames. A cut, a new size or a jump in time does this by itself."""
        self._tracker = MotionTracker()

    def restore(self, frame: np.ndarray, seconds: float | None = None) -> np.ndarray:
        """The next (H, W, 3) RGB frame, restored. Without times, frames are 1/25 s apart."""
        return self.apply(frame, self.observe(frame, seconds))

    def expect_frames(self, count: int) -> None:
        self.restorer.expect_frames(count)

    def observe(self, frame: np.ndarray, seconds: float | None) -> Motion | None:
        """The first half of `restore`. It needs no network, and may run ahead in another thread."""
        check_array(frame)
        if frame.shape[2:] != (3,) or frame.dtype not in (np.uint8, np.uint16, np.float32):
            raise ClearwayError(
                "a frame must be (H, W, 3) of uint8, uint16 or float32, "
                f"not {frame.shape} of {frame.dtype}"
            )
        return self._tracker.track(frame, seconds)

    def apply(self, frame: np.ndarray, motion: Motion | None) -> np.ndarray:
        """The second half of `restore`."""
        return self.steadied(self.unsteadied(frame, motion), motion)

    def unsteadied(self, frame: np.ndarray, motion: Motion | None) -> Tensor:
        """The network's part of `apply`. The rest may run behind it in another thread."""
        if self.strength == 0:
            return as_tensor(frame.copy())
        image = as_tensor(frame).to(self.restorer.device)
        reduction = reduction_for(frame.shape[0], frame.shape[1], VIDEO_STEPS)
        if motion is None:
            self._contexts = ContextMemory(self.restorer.context(image, reduction))
        else:
            due = self._contexts.wants_refresh(motion)
            self._contexts.advance(motion, self.restorer.context(image, reduction) if due else None)
        return self.restorer.restore_tensor(image, self._contexts.context, self.strength, reduction)

    def steadied(self, restored: Tensor, motion: Motion | None) -> np.ndarray:
        if self.strength and motion is None:
            self._outputs = OutputMemory(restored)
        elif self.strength and motion:
            restored = self._outputs.steady(restored, motion)
        return np.ascontiguousarray(as_array(restored.cpu()))
