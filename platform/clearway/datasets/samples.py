"""Simulates the samples of one photo."""

import math
from collections.abc import Iterator, Sequence

import cv2
import numpy as np
import torch
from torch import Tensor

from clearway.datasets.manifest import Origin
from clearway.datasets.shards import DEPTH_UNIT, IMAGES, Planes, Sample
from clearway.datasets.sources import Source, at_working_size
from clearway.media.depth_maps import read_depth
from clearway.media.depth_model import estimate_depth
from clearway.media.photos import read_rgb
from clearway.runtime.records import seed_of
from clearway_models.simulation.depth import ON_PICTURE, prior_depth
from clearway_models.simulation.marks import find_marks, painted_out
from clearway_models.simulation.pipeline import simulate
from clearway_models.simulation.settings import Synthesis


def as_batch(plane: np.ndarray, unit: float = 1 / 255) -> Tensor:
    """An (H, W, C) plane as (1, C, H, W) floats."""
    channels = np.stack(cv2.split(plane), dtype=np.float32)
    return torch.from_numpy(channels)[None].mul_(unit)


def read_source(source: Source, origin: Origin) -> Planes:
    """The `photo` at the working size, and its `depth`."""
    original = read_rgb(source.photo)
    photo = at_working_size(original, origin.data.size, source.photo)
    marks = find_marks(photo) if origin.depth.marks else np.zeros(photo.shape[:2], bool)
    if source.depth:
        kind = origin.depth.kind or "depth"
        depth = read_depth(source.depth, kind, original.shape[:2], photo.shape[:2])
    elif origin.depth.model:
        depth = estimate_depth(origin.depth.model, painted_out(photo, marks))
    else:
        depth = prior_depth(as_batch(painted_out(photo, marks)))
    return _planes(photo, depth, marks)


def with_depth(photo: np.ndarray) -> Planes:
    """A photo with the depth that the prior guesses."""
    marks = find_marks(photo)
    return _planes(photo, prior_depth(as_batch(painted_out(photo, marks))), marks)


def _planes(photo: np.ndarray, depth: Tensor, marks: np.ndarray) -> Planes:
    depth = depth.masked_fill(torch.from_numpy(marks), ON_PICTURE)
    stored = (depth[0, 0, :, :, None] / DEPTH_UNIT).round().numpy().astype("<u2")
    return {"photo": photo, "depth": stored}


def draw_sample(
    name: str,
    draw: int,
    planes: Planes,
    synthesis: Synthesis,
    seed: int,
    wanted: Sequence[str] = IMAGES,
    device: torch.device | None = None,
) -> Sample:
    own_seed = seed_of(seed, name, draw)
    inputs = (
        as_batch(planes["photo"]),
        as_batch(planes["depth"], DEPTH_UNIT),
        torch.tensor([own_seed]),
    )
    photo, depth, seeds = (each.to(device) for each in inputs)
    images, drawn = simulate(photo, depth, seeds, synthesis, wanted)
    pixels = {
        key: cv2.merge([cv2.convertScaleAbs(plane, alpha=255) for plane in image[0].cpu().numpy()])
        for key, image in images.items()
    }
    values = {key: value.item() for key, value in drawn.items()}
    parameters = {key: value for key, value in values.items() if not math.isnan(value)}
    return Sample(name, draw, {**pixels, "depth": planes["depth"]}, parameters, own_seed)


def samples_of(source: Source, draws: range, origin: Origin, split: str) -> Iterator[Sample]:
    planes = read_source(source, origin)
    synthesis = origin.synthesis if split == "train" else origin.synthesis.for_validation()
    for draw in draws:
        sample = draw_sample(source.name, draw, planes, synthesis, origin.data.seed)
        if draw == draws.start:
            sample.images["photo"] = planes["photo"]
        yield sample
