"""Exports a network to ONNX, and checks the result in ONNX Runtime before anything is written."""

import logging
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from functools import partial
from io import StringIO
from itertools import product
from types import SimpleNamespace
from typing import Any, Literal

import onnx
import torch
from onnx.helper import make_graph, make_node
from skimage import data
from torch import Tensor

from clearway.restoration.onnx_graph import OPSET, Interface, build_graph
from clearway.restoration.onnx_runtime import INPUT, NETWORK_KEY, open_session
from clearway.restoration.pixels import as_tensor, to_unit
from clearway.restoration.reducing import resized
from clearway.restoration.restorer import Restorer
from clearway.runtime import storage
from clearway_models.errors import ClearwayError
from clearway_models.metrics import psnr
from clearway_models.networks.base import Network
from clearway_models.weights import Weights

Precision = Literal["fp32", "fp16", "int8"]
# Batch, height and width. None is the traced size; they straddle the thumbnail's size.
CHECKED_SIZES = [(1, 17, 23), (2, 97, 61), (1, 64, 96), (1, 271, 483)]
CHECKED_IF_REDUCIBLE = [(1, 563, 1001), (1, 1083, 1921)]
TOLERANCE = 1.0  # Of fp32, in grey levels of 255.
LEAST_PSNR = {"fp16": 50.0, "int8": 40.0}


def export_onnx(
    weights: Weights,
    destination: str,
    interface: Interface | None = None,
    precision: Precision = "fp32",
    *,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Write one self-contained file. `precision` is that of the layers, not of the interface."""
    if not destination.lower().endswith(".onnx"):
        raise ClearwayError(f"{destination}: the output's name must end in .onnx")
    if not overwrite and storage.exists(destination):
        raise ClearwayError(f"{destination}: already exists; pass --overwrite to replace it")
    network, interface = weights.build().requires_grad_(False), interface or Interface()
    try:
        with _quiet():
            graph = in_precision(build_graph(network, interface), interface, precision)
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().splitlines()[0]
        raise ClearwayError(
            f"the network '{weights.network}' cannot be exported: {cause}"
        ) from error
    onnx.helper.set_model_props(graph, {NETWORK_KEY: weights.network})
    model = graph.SerializeToString()
    agreement = check_onnx(model, network, interface, precision)
    storage.write_bytes(destination, model)
    written = {"output": storage.redact(destination), "network": weights.network}
    return written | {"opset": OPSET, "bytes": len(model)} | agreement


def in_precision(
    model: onnx.ModelProto, interface: Interface, precision: Precision
) -> onnx.ModelProto:
    if precision == "fp16":
        return _in_fp16(model)
    return _in_int8(model, interface) if precision == "int8" else model


def _in_fp16(model: onnx.ModelProto) -> onnx.ModelProto:
    """Only the layers with weights. The rest is small, or needs its range."""
    graph, nodes = model.graph, []
    stored = {each.name: onnx.numpy_helper.to_array(each) for each in graph.initializer}
    for node in graph.node:
        if node.op_type not in ("Conv", "MatMul", "Gemm") or node.input[1] not in stored:
            nodes.append(node)
            continue
        for place, name in enumerate(node.input):
            node.input[place] = half = f"{node.name}/fp16/{place}"
            if name in stored:
                stored[half] = stored[name].astype("float16")
            else:
                nodes.append(make_node("Cast", [name], [half], to=onnx.TensorProto.FLOAT16))
        name, node.output[0] = node.output[0], f"{node.name}/fp16"
        nodes += [node, make_node("Cast", [node.output[0]], [name], to=onnx.TensorProto.FLOAT)]
    used = {name for node in nodes for name in node.input}
    weights = [onnx.numpy_helper.from_array(stored[name], name) for name in stored if name in used]
    graph.CopyFrom(make_graph(nodes, graph.name, graph.input, graph.output, weights))
    return model


def _in_int8(graph: onnx.ModelProto, interface: Interface) -> onnx.ModelProto:
    """Only the 3x3 convolutions between features, which do most of the work."""
    from onnxruntime.quantization import QuantType, quantize_static

    kernels = {each.name for each in graph.graph.initializer if each.dims[2:] == [3, 3]}
    narrow = {each.name for each in graph.graph.initializer if min(each.dims[:2] or [0]) < 8}
    layers = [node.name for node in graph.graph.node if (kernels - narrow) & set(node.input)]
    if not layers:
        raise ClearwayError("--precision int8: this network has no 3x3 convolutions to quantise")
    width, height = interface.size or (320, 240)
    photos = (data.astronaut(), data.coffee(), data.chelsea(), data.rocket())
    samples = (
        {INPUT: interface.input_of(_degraded(photo, height, width, through, light)).numpy()}
        for photo, through, light in product(photos, (0.2, 0.6, 1.0), (0.1, 1.0))
    )
    with tempfile.TemporaryDirectory() as folder:
        quantize_static(
            graph,
            f"{folder}/int8.onnx",
            SimpleNamespace(get_next=partial(next, samples, None)),
            nodes_to_quantize=layers,
            per_channel=True,
            reduce_range=True,  # Or sums overflow on processors without VNNI.
            activation_type=QuantType.QUInt8,
        )
        return onnx.load(f"{folder}/int8.onnx")


def check_onnx(
    model: bytes, network: Network, interface: Interface, precision: Precision = "fp32"
) -> dict[str, float]:
    """How far it is at worst from what `restore` gives. Too far is an error."""
    reference, session, differences, psnrs = Restorer(network, "cpu"), None, [], []
    sizes = CHECKED_SIZES + CHECKED_IF_REDUCIBLE if network.reducible else CHECKED_SIZES
    for batch, height, width in [(1, *interface.size[::-1])] if interface.size else sizes:
        # A pale photo, then darker ones. Noise would leave a trained network's paths unused.
        lights = (1 / (1 + 2 * n) for n in range(batch))
        pixels = torch.cat([_degraded(data.astronaut(), height, width, 0.5, n) for n in lights])
        failure = f"the ONNX model fails its check at {width}x{height}, so it was not written"
        expected = reference.restore_tensor(pixels / 255)
        try:
            session = session or open_session(model)
            (array,) = session.run(None, {INPUT: interface.input_of(pixels).numpy()})
            result = torch.from_numpy(array)
            result = result.permute(0, 3, 1, 2) / 255 if interface.uint8 else result
            differences.append(255 * (result - expected).abs().max().item())
        except Exception as error:  # ONNX Runtime's exceptions share no base class.
            raise ClearwayError(f"{failure}: {error}") from error
        psnrs.append(psnr(result, expected).min().item())
        if precision == "fp32" and not differences[-1] <= TOLERANCE:
            raise ClearwayError(f"{failure}: it is {differences[-1]:.1f} grey levels from PyTorch")
        if not psnrs[-1] >= LEAST_PSNR.get(precision, 0):
            raise ClearwayError(f"{failure}: in {precision} it is {psnrs[-1]:.1f} dB from PyTorch")
    return {"max_difference": max(differences), "psnr": min(psnrs)}


def _degraded(photo: Any, height: int, width: int, through: float, light: float) -> Tensor:
    """(1, 3, H, W) uint8, under haze that lets that much `through`."""
    unit = resized(to_unit(as_tensor(photo)), height, width)
    return ((through * unit + 0.8 * (1 - through)) * light * 255).byte()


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
