"""Exports a network to ONNX, and checks the result in ONNX Runtime before anything is written."""

import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from io import StringIO
from typing import Any

import numpy as np
import onnx
import torch
from skimage import data, transform
from torch import Tensor, nn
from torch.nn import functional as F

from clearway.restoration.restorer import Restorer
from clearway.runtime import storage
from clearway_models.errors import ClearwayError
from clearway_models.networks.base import Network
from clearway_models.weights import Weights

OPSET = 18  # The first in which Resize can antialias.
INPUT, OUTPUT = "image", "restored"
FREE_AXES = {0: "batch", 2: "height", 3: "width"}
# Batch, height and width. None is the traced size; they straddle the thumbnail's size.
CHECKED_SIZES = [(1, 17, 23), (2, 97, 61), (1, 64, 96), (1, 271, 483)]
TOLERANCE = 1.0  # In grey levels of 255.

# ONNX Runtime reports home unless this is set before it loads, which is why it is imported late.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


class AnySize(nn.Module):
    """Pads, crops and clamps inside the graph, so that its user need not."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: Tensor) -> Tensor:
        height, width = image.shape[2:]
        step = self.network.multiple
        # Unlike `tiling.padded`, this does not branch on the size, which would fix it in the graph.
        below, right = ((n + step - 1) // step * step - n for n in (height, width))
        restored = self.network(F.pad(image, (0, right, 0, below), mode="replicate"))
        return restored[..., :height, :width].clamp(0, 1)


def export_onnx(weights: Weights, destination: str, *, overwrite: bool = False) -> dict[str, Any]:
    """Write one self-contained file: float32 (N, 3, H, W) RGB in [0, 1], in and out."""
    if not destination.lower().endswith(".onnx"):
        raise ClearwayError(f"{destination}: the output's name must end in .onnx")
    if not overwrite and storage.exists(destination):
        raise ClearwayError(f"{destination}: already exists; pass --overwrite to replace it")
    network = weights.build().requires_grad_(False)
    model = _convert(network, weights.network)
    difference = check_onnx(model, network)
    storage.write_bytes(destination, model)
    return {
        "output": storage.redact(destination),
        "network": weights.network,
        "opset": OPSET,
        "bytes": len(model),
        "max_difference": difference,
    }


def check_onnx(model: bytes, network: Network) -> float:
    """The largest difference, in grey levels, from what `restore` gives. Too large is an error."""
    import onnxruntime

    reference = Restorer(network, "cpu")
    worst = 0.0
    for batch, height, width in CHECKED_SIZES:
        image = _hazy_photos(batch, height, width)
        failure = f"the ONNX model fails its check at {width}x{height}, so it was not written"
        expected = reference.restore_tensor(torch.from_numpy(image)).numpy()
        try:
            session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
            difference = 255 * float(np.abs(session.run(None, {INPUT: image})[0] - expected).max())
        except Exception as error:  # ONNX Runtime's exceptions share no base class.
            raise ClearwayError(f"{failure}: {error}") from error
        if not difference <= TOLERANCE:
            raise ClearwayError(f"{failure}: it is {difference:.1f} grey levels from PyTorch")
        worst = max(worst, difference)
    return worst


def _convert(network: Network, name: str) -> bytes:
    try:
        with _quiet():
            program = torch.onnx.export(
                AnySize(network).eval(),
                (torch.full((2, 3, 131, 197), 0.5),),
                input_names=[INPUT],
                output_names=[OUTPUT],
                dynamic_shapes=(FREE_AXES,),
                opset_version=OPSET,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().splitlines()[0]
        raise ClearwayError(f"the network '{name}' cannot be exported: {cause}") from error
    assert program is not None
    model = program.model_proto
    model.graph.output[0].type.CopyFrom(model.graph.input[0].type)  # In place of a long formula.
    for node in model.graph.node:
        del node.metadata_props[:]  # Stack traces, with this machine's paths.
    onnx.helper.set_model_props(model, {"network": name})
    return model.SerializeToString()


def _hazy_photos(count: int, height: int, width: int) -> np.ndarray:
    """A pale photo, then darker ones. Noise would leave a trained network's paths unused."""
    photo = transform.resize(data.astronaut(), (height, width)).transpose(2, 0, 1)
    return np.stack([(0.5 * photo + 0.4) / (1 + 2 * n) for n in range(count)]).astype(np.float32)


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter warns about its own internals, and prints whole graphs when it fails."""
    before = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(StringIO()):
            yield
    finally:
        logging.disable(before)
