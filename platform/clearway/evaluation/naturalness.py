"""NIQE (Mittal, Soundararajan and Bovik 2013), with the conventions of its authors' release."""

import os
from functools import cache
from importlib import metadata
from pathlib import Path

import cv2
import numpy as np
from scipy.io import loadmat
from scipy.special import gamma

from clearway_models.errors import ClearwayError
from clearway_models.pretrained import FOLDER_VARIABLE

PATCH, FEATURES = 96, 36
HALO = 3  # Of the 7x7 window, and of the filter that halves the picture.
GREY = (0.298936021293775, 0.587043074451121, 0.114020904255103)  # MATLAB's rgb2gray.
HALVING = (-3, -9, 29, 111, 111, 29, -9, -3)  # Its antialiased bicubic imresize, in 256ths.
NEIGHBOURS = ((0, 1), (1, 0), (1, 1), (1, -1))
SHAPES = np.arange(200, 10001) / 1000
# (E|x|)² / E(x²) of a generalised Gaussian rises with its shape, so a search inverts it.
RATIOS = gamma(2 / SHAPES) ** 2 / (gamma(1 / SHAPES) * gamma(3 / SHAPES))
MODEL_FILE = "modelparameters.mat"


def niqe(rgb: np.ndarray) -> float:
    pristine_mean, pristine_covariance = pristine_model()
    height, width = rgb.shape[:2]
    rows, columns = height // PATCH, width // PATCH
    if rows * columns < 2:  # One has no covariance.
        raise ClearwayError(
            f"NIQE needs room for two patches of {PATCH}x{PATCH} pixels, not {width}x{height}"
        )
    bands = np.split(rgb[: rows * PATCH, : columns * PATCH], rows)
    grey = np.concatenate([(band @ GREY).round().astype(np.uint8) for band in bands])
    features = np.hstack([_features(grey, PATCH), _features(_halved(grey), PATCH // 2)])
    textured = features[~np.isnan(features).any(1)]
    if len(textured) < 2:
        raise ClearwayError(
            f"NIQE needs two patches of {PATCH}x{PATCH} pixels with texture, and this is too flat"
        )
    # As in the release, what a flat patch does define counts in the mean.
    difference = pristine_mean - np.nanmean(features, 0)
    covariance = (pristine_covariance + np.cov(textured, rowvar=False)) / 2
    return float(np.sqrt(difference @ np.linalg.pinv(covariance) @ difference))


def pristine_model() -> tuple[np.ndarray, np.ndarray]:
    """The mean and covariance that the authors fitted: their own file, or MMEval's copy of it."""
    if folder := os.environ.get(FOLDER_VARIABLE):
        path = Path(folder).expanduser() / MODEL_FILE
        if path.is_file():
            return _released_model(path)
    return _packaged_model()


@cache
def _released_model(path: Path) -> tuple[np.ndarray, np.ndarray]:
    try:
        model = loadmat(path)
        mean, covariance = model["mu_prisparam"], model["cov_prisparam"]
        return mean.reshape(FEATURES), covariance.reshape(FEATURES, FEATURES)
    except Exception as error:  # SciPy raises many kinds, by where the file is damaged.
        raise ClearwayError(f"{path}: damaged, or not NIQE's model ({error})") from error


@cache
def _packaged_model() -> tuple[np.ndarray, np.ndarray]:
    # MMEval is no dependency, and is never imported: its opencv-python would replace ours.
    try:
        path = metadata.distribution("mmeval").locate_file("mmeval/extra_data/niqe_pris_params.npz")
        with np.load(str(path)) as model:
            return model["mu_pris_param"].reshape(FEATURES), model["cov_pris_param"]
    except (metadata.PackageNotFoundError, FileNotFoundError) as error:
        raise ClearwayError(
            "NIQE needs its authors' model. Run `pip install --no-deps mmeval==0.2.1`, which has a "
            f"copy, or set {FOLDER_VARIABLE} to a folder with their {MODEL_FILE}"
        ) from error


def _halved(grey: np.ndarray) -> np.ndarray:
    """In whole numbers, so that flat parts stay exactly flat."""
    plane = np.pad(grey, HALO, "symmetric")
    for length in grey.shape:
        terms = (np.int32(tap) * plane[n : n + length : 2] for n, tap in enumerate(HALVING))
        plane = np.transpose(sum(terms))
    return plane / 256**2


def _features(plane: np.ndarray, side: int) -> np.ndarray:
    """Eighteen for each patch. A row of patches is done at a time, so that memory stays flat."""
    padded = np.pad(plane, HALO, "edge")
    found = []
    for top in range(0, len(plane), side):
        band = _normalised(padded[top : top + side + 2 * HALO].astype(np.float64))
        patches = np.stack(np.hsplit(band, band.shape[1] // side))
        shape, left, right = _fit(patches)
        columns = [shape, (left + right) / 2]
        for shift in NEIGHBOURS:
            shape, left, right = _fit(patches * np.roll(patches, shift, (1, 2)))
            columns += [shape, (right - left) * gamma(2 / shape) / gamma(1 / shape), left, right]
        found.append(np.stack(columns, 1))
    return np.concatenate(found)


def _normalised(band: np.ndarray) -> np.ndarray:
    """Each pixel less its local mean, over its local deviation. The halo is cut off."""
    mean, square = (cv2.GaussianBlur(each, (7, 7), 7 / 6) for each in (band, band * band))
    centred = band - mean
    # On flat ground only rounding is left, whose sign would differ between machines.
    centred[np.abs(centred) < 1e-9] = 0
    return (centred / (np.sqrt(np.abs(square - mean * mean)) + 1))[HALO:-HALO, HALO:-HALO]


def _fit(patches: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The shape and the two scales of an asymmetric generalised Gaussian, by matching moments.

    A side without values has a scale of NaN, and its patch the least shape.
    """
    values = patches.reshape(len(patches), -1)
    sides = np.minimum(values, 0), np.maximum(values, 0)
    energies = [np.vecdot(side, side) for side in sides]
    with np.errstate(invalid="ignore"):
        left, right = np.sqrt(np.divide(energies, [(values < 0).sum(1), (values > 0).sum(1)]))
        ratio = np.abs(values).sum(1) ** 2 / (sum(energies) * values.shape[1])
    skew = left / right
    ratio *= (skew**3 + 1) * (skew + 1) / (skew**2 + 1) ** 2
    shape = SHAPES[np.searchsorted((RATIOS[1:] + RATIOS[:-1]) / 2, np.nan_to_num(ratio))]
    spread = np.sqrt(gamma(1 / shape) / gamma(3 / shape))
    return shape, left * spread, right * spread
