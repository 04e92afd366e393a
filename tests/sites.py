"""A made-up fixed camera. Its fog is this file's own, not the simulation's."""

import cv2
import numpy as np
from sklearn.datasets import load_sample_image

from clearway.datasets.recordings.frames import find_recordings
from clearway.workflows.recordings import read_recordings

WIDTH, HEIGHT = 256, 192
DISTANCE = np.geomspace(8, 0.7, HEIGHT)[:, None, None]


def view(name="china.jpg"):
    return cv2.resize(load_sample_image(name), (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA)


def frame(seed, fog=0.0, light=1.0, scene=None):
    random = np.random.default_rng(seed)
    through = np.exp(-fog * DISTANCE)
    lit = (view() if scene is None else scene) * random.uniform(0.85, 1)
    seen = (lit * through + random.uniform(175, 205) * (1 - through)) * light
    rgb = (seen + random.normal(0, 1.2, seen.shape)).clip(0, 255).astype(np.uint8)
    rgb[:12] = 0
    cv2.putText(rgb, f"CAM 04 {seed:08}", (4, 9), 0, 0.3, (255, 255, 255))
    return rgb


def save(path, rgb):
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), rgb[..., ::-1])


def write_site(folder, foggy_days=(8, 3), clear_days=3):
    """Each foggy day has so many foggy frames, and a night. Names end in the frame's kind."""
    seed = 0
    days = [[("fog", 0.55 + 0.04 * n, 1) for n in range(count)] for count in foggy_days]
    days = [[*day, ("night", 0, 0.1)] for day in days] + [[("clear", 0, 1)] * 3] * clear_days
    for day, frames in enumerate(days, 1):
        for hour, (kind, fog, light) in enumerate(frames, 6):
            seed += 1
            save(folder / f"202603{day:02}_{hour:02}00_{kind}.png", frame(seed, fog, light))
    return folder


def read(folder, given=None, most=1000):
    return read_recordings(str(folder), find_recordings(str(folder), most), given or {})
