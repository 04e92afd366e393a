"""Spearman's correlation of the fog score with measured visibility, beside plain contrast.

    python -m benchmarks.visibility FOLDER TABLE.csv

The table has `file` and `visibility_m`, and each name ends in its time, as in `..._0620.jpg`.
"""

import argparse
import csv
from pathlib import Path

import cv2
import numpy as np
from scipy.stats import spearmanr

import clearway
from clearway.media.photos import read_rgb

DAYLIGHT = ("0620", "1600")


def ground_contrast(picture: np.ndarray) -> float:
    """Mid-scale contrast over the local brightness, in the lower three fifths."""
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY).astype(np.float32)
    fine, broad = (cv2.GaussianBlur(grey, (0, 0), sigma) for sigma in (1.5, 6))
    return float((np.abs(fine - broad) / (broad + 5))[len(grey) * 2 // 5 :].mean())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("table", type=Path)
    options = parser.parse_args()
    rows = [
        row
        for row in csv.DictReader(options.table.read_text().splitlines())
        if row["visibility_m"] and DAYLIGHT[0] <= Path(row["file"]).stem[-4:] <= DAYLIGHT[1]
    ]
    pictures = [read_rgb(options.folder / row["file"]) for row in rows]
    metres = np.array([float(row["visibility_m"]) for row in rows])
    fog = np.array([clearway.conditions(each).fog for each in pictures])
    print(f"{len(rows)} frames")
    print(f"fog score        {spearmanr(-fog, metres)[0]:.3f}")
    print(f"ground contrast  {spearmanr([*map(ground_contrast, pictures)], metres)[0]:.3f}")
    for name, scores in {"under 1 km": fog[metres < 1000], "over 10 km": fog[metres > 1e4]}.items():
        print(f"{name}: {len(scores)} frames score {scores.min():.2f} to {scores.max():.2f}")
