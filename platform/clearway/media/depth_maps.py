"""Reads a user's depth maps and puts them on Clearway's depth scale."""

import io
from pathlib import PurePosixPath

import cv2
import numpy as np
import torch
from torch import Tensor

from clearway.media.photos import decode_photo
from clearway.runtime import storage
from clearway_models.errors import ClearwayError
from clearway_models.simulation.depth import fill_holes, from_disparity

SUFFIXES = (".png", ".npy", ".mat")
ASPECT_TOLERANCE = 0.02
RESIDE_LIMIT = 20  # Its maps stay under 10; more than this is some other unit.
NEAREST = 0.5  # In a stored dataset, anything nearer is a caption or a bar.


def _decode(data: bytes, suffix: str, uri: str) -> np.ndarray:
    if suffix == ".npy":
        return np.lib.format.read_array(io.BytesIO(data), allow_pickle=False)
    if suffix == ".mat":
        import h5py

        with h5py.File(io.BytesIO(data)) as file:
            return np.array(file["depth"]).T
    layers = np.atleast_3d(decode_photo(data, uri).pixels)
    if layers.shape[2] >= 3 and (layers[..., :3] != layers[..., :1]).any():
        raise ValueError("it is in colour, so it is a picture of a map; give the grey values")
    return layers[..., 0]


def _fill_holes(values: np.ndarray, holes: np.ndarray, uri: str) -> np.ndarray:
    if holes.all():
        raise ClearwayError(f"{uri}: holds no usable depth, only zeros, negatives or NaN")
    return fill_holes(values, holes)


def _suffix(uri: str) -> str:
    return PurePosixPath(uri).suffix.lower()


def _read_values(uri: str) -> np.ndarray:
    suffix = _suffix(uri)
    try:
        values = np.squeeze(_decode(storage.read_bytes(uri), suffix, uri)).astype(np.float32)
    except (ValueError, OSError, KeyError, TypeError) as error:
        needs = " (a .mat must be MATLAB 7.3, with the key 'depth')" if suffix == ".mat" else ""
        raise ClearwayError(f"{uri}: cannot read it as a depth map{needs}: {error}") from error
    if values.ndim != 2 or not values.size:
        raise ClearwayError(f"{uri}: a depth map has two dimensions, not the shape {values.shape}")
    return values


def share_growing_downward(uri: str) -> float | None:
    """Of all the change from each value to the one half a picture below, the share that is growth.

    The foot of an upright photo is nearly always nearer, so depth gives little and disparity most.
    None for a map that says too little.
    """
    values = _read_values(uri)
    half = len(values) // 2
    upper, lower = values[:half], values[len(values) - half :]
    known = (upper > 0) & (lower > 0) & np.isfinite(upper) & np.isfinite(lower)  # Not holes.
    change = np.log(lower[known]) - np.log(upper[known])
    if np.count_nonzero(change) <= known.size / 10:
        return None
    return float(change.clip(0).sum() / np.abs(change).sum())


def read_depth(uri: str, kind: str, photo: tuple[int, int], size: tuple[int, int]) -> Tensor:
    """A (1, 1, *size) map for a photo of height and width `photo`. `kind`: depth or disparity."""
    values = _read_values(uri)
    height, width = values.shape
    if abs(height * photo[1] / photo[0] - width) > max(1, ASPECT_TOLERANCE * width):
        raise ClearwayError(
            f"{uri}: the depth map is {width}x{height}, which is not the shape of its "
            f"{photo[1]}x{photo[0]} photo"
        )

    def resized(plane: np.ndarray) -> Tensor:
        how = cv2.INTER_AREA if height > size[0] else cv2.INTER_LINEAR
        return torch.from_numpy(cv2.resize(plane, size[::-1], interpolation=how))[None, None]

    if kind == "disparity":
        return from_disparity(resized(_fill_holes(values, ~np.isfinite(values), uri)))
    values = _fill_holes(values, ~(values > 0), uri)
    if _suffix(uri) != ".mat":
        return from_disparity(resized(1 / values))
    if values.max() > RESIDE_LIMIT:
        raise ClearwayError(
            f"{uri}: reaches {values.max():g}, which is off RESIDE's scale; "
            "save maps in other units as .npy or .png, which are rescaled"
        )
    return resized(values).clamp(min=NEAREST)
