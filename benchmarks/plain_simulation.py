"""The low-light paper's simulation as a plain script: one process, NumPy, OpenCV and pyarrow.

It is the peer of `clearway simulate cross-consistency`, so it shares none of its code.
Arguments: a folder of JPEGs, one of their depth maps, the output folder, and draws for each photo.
"""

import json
import sys
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

SIZE, SHARD_SAMPLES, NEAR, FAR = 480, 16, 1.3, 8.7
RANGES = {
    "alpha": (0.9, 1.0),
    "beta": (0.5, 0.7),
    "gamma": (1.5, 2.5),
    "scattering": (0.1, 0.2),
    "shot": (0.003, 0.025),
    "read": (0.0002, 0.002),
}
GREEN = np.array([[0, 0, -1, 0, 0], [0, 0, 2, 0, 0], [-1, 2, 4, 2, -1]])[[0, 1, 2, 1, 0]]
IN_ROW = np.array([[0, 0, 0.5, 0, 0], [0, -1, 0, -1, 0], [-1, 4, 5, 4, -1]])[[0, 1, 2, 1, 0]]
ACROSS = np.array([[0, 0, -1.5, 0, 0], [0, 2, 0, 2, 0], [-1.5, 0, 6, 0, -1.5]])[[0, 1, 2, 1, 0]]


def add_haze(image: np.ndarray, transmitted: np.ndarray) -> np.ndarray:
    brightness = (image[..., 0] + image[..., 1] + image[..., 2]).ravel()
    count = max(1, round(brightness.size / 1000))
    brightest = brightness >= np.partition(brightness, -count)[-count]
    return image * transmitted + image.reshape(-1, 3)[brightest].mean(0) * (1 - transmitted)


def add_noise(image: np.ndarray, shot: float, read: float, normal: np.ndarray) -> np.ndarray:
    raw = image[..., 1].copy()
    raw[::2, ::2], raw[1::2, 1::2] = image[::2, ::2, 0], image[1::2, 1::2, 2]
    raw **= 2.2
    raw += np.sqrt(shot**2 * raw + read**2) * normal
    green, row, column, across = (
        cv2.filter2D(raw, -1, kernel / 8) for kernel in (GREEN, IN_ROW, IN_ROW.T, ACROSS)
    )
    result = np.empty_like(image)
    sites = [(raw, green, across), (row, raw, column), (column, raw, row), (across, green, raw)]
    for site, planes in enumerate(sites):
        at = np.s_[site // 2 :: 2, site % 2 :: 2]
        for channel, plane in enumerate(planes):
            result[..., channel][at] = plane[at]
    return result.clip(0, 1) ** (1 / 2.2)


def simulate(
    photo: np.ndarray, depth: np.ndarray, drawn: dict[str, float], normal: np.ndarray
) -> dict[str, np.ndarray]:
    clear = photo.astype(np.float32) / 255
    low = drawn["beta"] * (drawn["alpha"] * clear) ** drawn["gamma"]
    transmitted = np.exp(-drawn["scattering"] * depth)[..., None]
    images = {
        "low": add_noise(low, drawn["shot"], drawn["read"], normal),
        "hazy": add_haze(clear, transmitted),
        "low_hazy": add_noise(add_haze(low, transmitted), drawn["shot"], drawn["read"], normal),
    }
    levels = {name: np.rint(image * 255).astype(np.uint8) for name, image in images.items()}
    return {"clear": photo, **levels}


def read_source(photo_file: Path, depth_file: Path) -> tuple[np.ndarray, np.ndarray]:
    photo = cv2.cvtColor(np.asarray(cv2.imread(str(photo_file))), cv2.COLOR_BGR2RGB)
    if (scale := SIZE / min(photo.shape[:2])) < 1:
        photo = cv2.resize(photo, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    disparity = cv2.resize(1 / np.load(depth_file), photo.shape[1::-1])
    low, high = np.percentile(disparity, [1, 99]).tolist()
    nearness = ((disparity - low) / (high - low)).clip(0, 1)
    return photo, 1 / (1 / FAR + nearness * (1 / NEAR - 1 / FAR))


def write_dataset(photos: Path, depths: Path, output: Path, draws: int) -> int:
    output.mkdir(parents=True)
    random, files = np.random.default_rng(0), sorted(photos.glob("*.jpg"))
    rows: list[dict[str, Any]] = []
    for file in files:
        photo, depth = read_source(file, depths / f"{file.stem}.npy")
        stored_depth = np.rint(depth * 1000).astype("<u2").tobytes()
        for draw in range(draws):
            drawn = {name: random.uniform(*ends) for name, ends in RANGES.items()}
            images = simulate(photo, depth, drawn, random.standard_normal(depth.shape, np.float32))
            row = {"source": file.name, "draw": draw, "parameters": drawn, "depth": stored_depth}
            row |= {"height": depth.shape[0], "width": depth.shape[1]}
            row |= {"photo": None if draw else photo.tobytes()}
            rows.append(row | {name: image.tobytes() for name, image in images.items()})
        if len(rows) >= SHARD_SAMPLES or file == files[-1]:
            table, rows = pa.Table.from_pylist(rows), []
            shard = output / f"{file.stem}.parquet"
            pq.write_table(table, shard, compression="lz4", use_dictionary=False)
    return len(files) * draws


if __name__ == "__main__":
    photos, depths, output = map(Path, sys.argv[1:4])
    print(json.dumps({"samples": write_dataset(photos, depths, output, int(sys.argv[4]))}))
