"""The cameras of one process."""

import os
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, Protocol

import cv2
import torch
from joblib import cpu_count

from clearway.runtime.memory import KERNEL_CACHES, KERNELS_KEPT, reuse_freed_memory
from clearway.serving.camera import Camera
from clearway.serving.models import Model
from clearway.serving.settings import CameraSettings

CLOSING_SECONDS = 15


class Snapshot(NamedTuple):
    number: int
    jpeg: bytes  # Empty if the caller has this picture already.


class Site(Protocol):
    def health(self) -> dict[str, dict[str, Any]]: ...
    def snapshot(self, name: str, view: str, width: int | None, seen: int) -> Snapshot | None: ...
    def close(self) -> None: ...


def share_machine(cameras: int) -> None:
    """Call before the first convolution. Cameras side by side beat threads within one frame."""
    threads = max(1, cpu_count(only_physical_cores=True) // max(cameras, 1))
    torch.set_num_threads(threads)
    cv2.setNumThreads(threads)
    for variable in KERNEL_CACHES:  # Each camera's size needs kernels, and so do requests.
        os.environ.setdefault(variable, str(2 * KERNELS_KEPT * (cameras + 1)))
    reuse_freed_memory()


class LocalSite:
    def __init__(self, cameras: Mapping[str, CameraSettings], models: Mapping[str, Model]) -> None:
        self._workers = ThreadPoolExecutor(cpu_count())
        self.cameras = {
            name: Camera(name, settings, models[settings.model], self._workers)
            for name, settings in cameras.items()
        }

    def health(self) -> dict[str, dict[str, Any]]:
        return {name: camera.health() for name, camera in self.cameras.items()}

    def snapshot(self, name: str, view: str, width: int | None, seen: int) -> Snapshot | None:
        """None if the camera's latest picture is stale."""
        camera = self.cameras[name]
        if camera.state not in ("live", "frozen") or not (picture := camera.latest):
            return None
        jpeg = b"" if picture.number == seen else picture.jpeg(view, width)
        return Snapshot(picture.number, jpeg)

    def close(self) -> None:
        for camera in self.cameras.values():
            camera.stop()
        deadline = time.monotonic() + CLOSING_SECONDS
        for camera in self.cameras.values():
            camera.join(deadline)
        self._workers.shutdown(wait=False)
