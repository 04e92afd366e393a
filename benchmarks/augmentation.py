"""`clearway.simulator` beside the fog of Albumentations and imagecorruptions, where installed.

    python -m benchmarks.augmentation [PHOTO]

Each takes a uint8 array and gives one, on one thread. They take turns, so that a busy machine
slows them alike, and the figure is the median of the CPU time.
"""

import argparse
import multiprocessing
import os
import statistics
import time
from collections.abc import Callable, Iterable
from functools import partial
from importlib.util import find_spec
from multiprocessing.connection import Connection

import cv2
import numpy as np
import torch
from skimage.data import stereo_motorcycle

import clearway
from clearway.augmentation.presets import PRESETS
from clearway.media.photos import read_rgb
from clearway.runtime.memory import reuse_freed_memory
from clearway.runtime.timing import Size

Subjects = dict[str, Callable[[], object]]
SLOWEST = "Albumentations RandomFog"
# The size, our kinds, whether freed memory is kept, the turns, and the calls in each turn.
RUNS = (
    (Size(640, 480), tuple(PRESETS), False, 5, 4),
    (Size(640, 480), ("haze", "fog"), True, 5, 4),
    (Size(1920, 1080), ("haze", "fog"), False, 3, 1),
)


def peers(picture: np.ndarray) -> Subjects:
    found: Subjects = {}
    if find_spec("albumentations"):
        os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
        from albumentations import RandomFog

        fog = RandomFog(p=1)
        fog.set_random_seed(0)
        found[SLOWEST] = partial(fog, image=picture)
    if find_spec("imagecorruptions"):
        from imagecorruptions import corrupt

        found["imagecorruptions fog"] = partial(corrupt, picture, 3, "fog")
    return found


def ours(picture: np.ndarray, kinds: Iterable[str]) -> Subjects:
    height, width = picture.shape[:2]
    metres = np.tile(np.geomspace(200, 4, height, dtype=np.float32)[:, None], width)
    subjects: Subjects = {kind: partial(clearway.simulator(kind), picture) for kind in kinds}
    return subjects | {"fog, depth given": partial(clearway.simulator(), picture, depth=metres)}


def _take_turns(work: Callable[[], object], keep_memory: bool, runner: Connection) -> None:
    torch.manual_seed(0)
    if keep_memory:
        reuse_freed_memory()
    work()
    runner.send([])
    while calls := runner.recv():
        times = []
        for _ in range(calls):
            started = time.process_time()
            work()
            times.append(time.process_time() - started)
        runner.send(times)


def cpu_ms(subjects: Subjects, keep_memory: bool, turns: int, calls: int) -> dict[str, float]:
    """Each has its own process, since what one frees changes how glibc treats the next."""
    context, pipes = multiprocessing.get_context("fork"), {}
    for name, work in subjects.items():
        pipes[name], theirs = context.Pipe()
        context.Process(target=_take_turns, args=(work, keep_memory, theirs), daemon=True).start()
        theirs.close()
        pipes[name].recv()
    times: dict[str, list[float]] = {name: [] for name in subjects}
    for _ in range(turns):
        for name, pipe in pipes.items():
            pipe.send(1 if name == SLOWEST else calls)
            times[name] += pipe.recv()
    for pipe in pipes.values():
        pipe.send(0)
    return {name: 1000 * statistics.median(each) for name, each in times.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", nargs="?")
    options = parser.parse_args()
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    photo = read_rgb(options.photo) if options.photo else stereo_motorcycle()[0]
    for size, kinds, keep_memory, turns, calls in RUNS:
        picture = cv2.resize(photo, size)
        rivals = peers(picture)
        taken = cpu_ms(rivals | ours(picture, kinds), keep_memory, turns, calls)
        best = min((taken[name] for name in rivals), default=None)
        title = f"{size}, with glibc told to keep freed memory" if keep_memory else size
        print(f"{title}: ms" + (", and speed over the faster peer's" if best else ""))
        for name, ms in taken.items():
            print(f"  {name:26}{ms:8.1f}" + (f"{best / ms:7.2f}x" if best else ""))
