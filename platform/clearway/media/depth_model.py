"""Depth from a Hugging Face depth model."""

from functools import cache
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from clearway.media.hub import load_vision_model
from clearway.runtime.devices import choose_device
from clearway_models.errors import ClearwayError
from clearway_models.simulation.depth import from_disparity

METRIC_FAMILIES = ("glpn", "zoedepth", "depth_pro", "prompt_depth_anything")


@cache
def load_depth_model(name: str) -> tuple[Any, Any]:
    if not find_spec("transformers"):
        raise ClearwayError("depth.model needs the depth extra: pip install '.[depth]'")
    try:
        processor, model = load_vision_model(name, "AutoModelForDepthEstimation", "depth model")
    except ClearwayError as error:
        raise ClearwayError(f"depth.model: {error}") from error
    return processor, model.to(choose_device(None))


@torch.no_grad()
def estimate_depth(name: str, rgb: np.ndarray) -> Tensor:
    """A (1, 1, H, W) map on Clearway's scale."""
    processor, model = load_depth_model(name)
    predicted = model(**processor(images=rgb, return_tensors="pt").to(model.device)).predicted_depth
    predicted = F.interpolate(predicted[None].float().cpu(), rgb.shape[:2], mode="bilinear")
    metric = model.config.model_type in METRIC_FAMILIES or (
        getattr(model.config, "depth_estimation_type", None) == "metric"
    )
    return from_disparity(1 / predicted.clamp(min=1e-3) if metric else predicted)
