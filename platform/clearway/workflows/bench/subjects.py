"""The things that are timed on single frames: Clearway's models, and peers."""

import pkgutil
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

import clearway
from clearway.restoration.pixels import as_tensor
from clearway.restoration.restorer import COMPILE_FROM_FRAMES, Restorer
from clearway_models.errors import ClearwayError
from clearway_models.metrics import psnr

Work = Callable[[], object]


class Ours:
    def __init__(self, model: str, device: str, compiled: bool) -> None:
        self.restorer, self.device = clearway.load(model, device), device
        self.restorer.expect_frames(COMPILE_FROM_FRAMES if compiled else 0)

    def on_device(self, picture: np.ndarray) -> Work:
        return partial(self.restorer.restore_tensor, as_tensor(picture).to(self.device))

    def from_array(self, picture: np.ndarray) -> Work:
        return partial(self.restorer.restore, picture)

    def notes(self, picture: np.ndarray) -> dict[str, float]:
        """On a GPU, how closely the path that was just timed matches plain fp32."""
        if self.device == "cpu":
            return {}
        plain = Restorer(self.restorer.network, "cpu", self.restorer.tile)
        ours, exact = (as_tensor(each.restore(picture)) / 255 for each in (self.restorer, plain))
        return {"psnr_against_fp32": psnr(ours, exact).item()}


class Peer:
    """Someone's module, in eager fp32 as published, or with every usual speed-up."""

    def __init__(self, path: str, device: str, compiled: bool) -> None:
        try:
            module = pkgutil.resolve_name(path)()
        except (ImportError, AttributeError, ValueError, TypeError) as error:
            raise ClearwayError(f"cannot build the peer '{path}': {error}") from error
        if not isinstance(module, nn.Module):
            raise ClearwayError(f"the peer '{path}' is not a torch.nn.Module")
        self.path, self.device = path, device
        self.dtype = torch.float16 if compiled and device != "cpu" else torch.float32
        self.layout = torch.channels_last if compiled else torch.contiguous_format
        module = module.eval().to(device, self.dtype, memory_format=self.layout)  # type: ignore[call-overload]
        self.module = (
            torch.compile(module, mode="reduce-overhead", dynamic=False) if compiled else module
        )

    def on_device(self, picture: np.ndarray) -> Work:
        return partial(self._run, self._uploaded(picture))

    def from_array(self, picture: np.ndarray) -> Work:
        def work() -> np.ndarray:
            restored = self._run(self._uploaded(picture))[0].clamp(0, 1)
            return (restored * 255).round().byte().permute(1, 2, 0).cpu().numpy()

        return work

    def notes(self, picture: np.ndarray) -> dict[str, float]:
        return {}

    def _uploaded(self, picture: np.ndarray) -> Tensor:
        unit = as_tensor(picture).to(self.device).to(self.dtype) / 255
        return unit.contiguous(memory_format=self.layout)

    @torch.no_grad()
    def _run(self, image: Tensor) -> Tensor:
        try:
            result = self.module(image)
        except RuntimeError as error:
            size = f"{image.shape[3]}x{image.shape[2]}"
            raise ClearwayError(f"the peer '{self.path}' fails at {size}: {error}") from error
        return result[-1] if isinstance(result, tuple | list) else result
