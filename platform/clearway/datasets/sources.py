"""Finds the photos to simulate from and their depth maps, and checks which kind those are."""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import PurePosixPath
from statistics import median
from typing import NamedTuple

import cv2
import numpy as np

from clearway.config.schema import Depth
from clearway.datasets.manifest import has_manifest
from clearway.media.depth_maps import SUFFIXES, share_growing_downward
from clearway.media.photos import photos_among
from clearway.runtime import storage
from clearway.runtime.progress import console
from clearway_models.errors import ClearwayError

SMALLEST_SIDE = 16
LONGEST_OVER_SIZE = 4  # Bounds the memory that a panorama takes.


class Source(NamedTuple):
    name: str
    photo: str
    depth: str | None
    checksum: str  # Of the photo, then its map.


def _stem(name: str) -> str:
    return str(PurePosixPath(name).with_suffix(""))


def _match_maps(names: list[str], folder: str) -> dict[str, str]:
    found = defaultdict(list)
    for file in storage.list_files(folder):
        if file.lower().endswith(SUFFIXES):
            found[_stem(file)].append(file)
    for name in names:
        maps = found[_stem(name)]
        if len(maps) > 1:
            raise ClearwayError(f"{folder}: {name} has several depth maps: {', '.join(maps)}")
        if not maps:
            missing = sum(not found[_stem(each)] for each in names)
            raise ClearwayError(
                f"{folder}: no depth map for {name}; expected {_stem(name)}.png, .npy or .mat "
                f"({missing} of {len(names)} photos lack one)"
            )
    return {name: storage.join(folder, found[_stem(name)][0]) for name in names}


def find_sources(photos: str, depth: str | None, dataset: str | None = None) -> list[Source]:
    """The photos under a folder, but for any inside the `depth` or `dataset` folder."""
    nested = tuple(
        f"{each}/" for each in (depth, dataset) if each and each.startswith(f"{photos}/")
    )
    files = [
        n for n in storage.list_files(photos) if not storage.join(photos, n).startswith(nested)
    ]
    names = photos_among(photos, files)
    maps = _match_maps(names, depth) if depth else {}

    def describe(name: str) -> Source:
        photo, depth_map = storage.join(photos, name), maps.get(name)
        checksums = [storage.checksum(file) for file in (photo, depth_map) if file]
        printable = name.encode(errors="backslashreplace").decode()
        return Source(printable, photo, depth_map, " ".join(checksums))

    with ThreadPoolExecutor(16) as pool:
        return list(pool.map(describe, names))


def at_working_size(rgb: np.ndarray, size: int, source: str) -> np.ndarray:
    """Shrunk until its short side is at most `size`; never enlarged."""
    height, width = rgb.shape[:2]
    scale = min(1, size / min(height, width), LONGEST_OVER_SIZE * size / max(height, width))
    shape = round(width * scale), round(height * scale)
    if min(shape) < SMALLEST_SIDE:
        raise ClearwayError(
            f"{source}: at {width}x{height} it is too small or narrow to learn from; "
            f"each side needs {SMALLEST_SIDE} pixels"
        )
    return rgb if scale == 1 else cv2.resize(rgb, shape, interpolation=cv2.INTER_AREA)


MAPS_SAMPLED = 16
CLEAR_MAJORITY = 2 / 3


def check_depth_kind(sources: Sequence[Source], depth: Depth, dataset: str) -> None:
    """Refuses, unless the user has stated the kind or the dataset is made already."""
    maps = [source.depth for source in sources if source.depth]
    sampled = map(share_growing_downward, maps[:: max(1, len(maps) // MAPS_SAMPLED)])
    shares = [share for share in sampled if share is not None]
    if not shares:
        return
    read_as_depth = depth.kind == "depth"
    if (median(shares) if read_as_depth else 1 - median(shares)) < CLEAR_MAJORITY:
        return
    other, way = ("disparity", "grow") if read_as_depth else ("depth", "shrink")
    finding = (
        f"--depth: the maps look like {other}, since they {way} toward the foot of the picture. "
        f"Read as {depth.kind}, they make the fog thickest nearby. Set depth.kind={other}"
    )
    if "kind" not in depth.model_fields_set and not has_manifest(dataset):
        raise ClearwayError(
            f"{finding}, or depth.kind={depth.kind} if they are what they should be"
        )
    console.print(f"warning: {finding} if so.")
