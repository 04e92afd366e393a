"""Turns a network, with all that `Restorer` does round it, into an ONNX graph.

The graph keeps to operators that ONNX Runtime, OpenCV, OpenVINO and TensorRT implement alike.
"""

import math
from dataclasses import dataclass
from typing import Any, cast

import onnx
import torch
from onnxscript import opset18
from torch import Tensor, nn
from torch.nn import functional as F

from clearway.restoration.onnx_runtime import INPUT, OUTPUT
from clearway.restoration.reducing import block_means, gain_and_offset, reduction_for, resized
from clearway.runtime.timing import Size
from clearway_models.networks.base import Network

OPSET = 18
# What the first part hands to the second. Traced sizes differ, or they would be taken as equal.
JOINTS = {"unit": (531, 1197), "whole": (532, 1198), "small": (266, 599)}


@dataclass(frozen=True)
class Interface:
    """By default: float32 (N, 3, H, W) RGB in [0, 1] of any size, in and out."""

    size: Size | None = None  # With a batch of one.
    uint8: bool = False  # (N, H, W, 3), as decoders give it.

    def input_of(self, pixels: Tensor) -> Tensor:
        """From (N, 3, H, W) uint8."""
        return (pixels.permute(0, 2, 3, 1) if self.uint8 else pixels / 255).contiguous()


def _padded(image: Tensor, step: int) -> Tensor:
    """Unlike `tiling.padded`, this does not branch on the size, which would fix it in the graph."""
    below, right = ((n + step - 1) // step * step - n for n in image.shape[2:])
    return F.pad(image, (0, right, 0, below), mode="replicate")


class Preparing(nn.Module):
    """The picture, and for the fast path a padded and a reduced copy.

    It is traced by itself: tracing a network does not finish if its input's size is a long formula.
    """

    def __init__(self, interface: Interface, reducing: bool, multiple: int) -> None:
        super().__init__()
        self.interface, self.reducing, self.multiple = interface, reducing, multiple

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        # TensorRT has uint8 only at the input and the output, so the casts are outermost.
        unit = image.float().permute(0, 3, 1, 2) / 255 if self.interface.uint8 else image
        if not self.reducing:
            return (unit,)
        factor = reduction_for(unit.shape[2], unit.shape[3])
        step = factor + (self.multiple - 1) * (2 - min(factor, 2))  # `multiple` if not reduced.
        if self.interface.size is None:  # Through tensors, so that the tracer forgets the formulas.
            factor, step = (
                cast(int, torch.scalar_tensor(n, dtype=torch.int64).item()) for n in (factor, step)
            )
        whole = _padded(unit, step)
        return unit, whole, block_means(whole, factor)


class Restoring(nn.Module):
    def __init__(self, interface: Interface, network: Network) -> None:
        super().__init__()
        self.interface, self.network = interface, network

    def forward(self, unit: Tensor, *copies: Tensor) -> Tensor:
        network = self.network
        restored = self._reduced(*copies) if copies else network(_padded(unit, network.multiple))
        restored = restored[..., : unit.shape[2], : unit.shape[3]].clamp(0, 1)
        if self.interface.uint8:
            return (restored * 255).round().permute(0, 2, 3, 1).byte()
        return restored

    def _reduced(self, whole: Tensor, small: Tensor) -> Tensor:
        """If `small` is the picture itself, the gain and offset give back the network's result."""
        network, tile = self.network, _padded(small, self.network.multiple)
        context = network.context(small)
        restored = network.restore(tile, context)[..., : small.shape[2], : small.shape[3]]
        maps = gain_and_offset(network.exposed(small, context), restored)
        gain, offset = (resized(each, whole.shape[2], whole.shape[3]) for each in maps)
        return gain * network.exposed(whole, context) + offset


def _gelu(values: Any, approximate: str = "none") -> Any:
    """In the exporter's own order of factors, OpenCV crashes while it loads the graph."""
    op: Any = opset18  # Its annotations leave out plain numbers.
    if approximate == "tanh":
        cube = op.Mul(values, op.Mul(values, values))
        bend = op.Tanh(op.Mul(op.Add(values, op.Mul(cube, 0.044715)), (2 / math.pi) ** 0.5))
    else:
        bend = op.Erf(op.Div(values, 2**0.5))
    return op.Mul(op.Mul(values, op.Add(bend, 1.0)), 0.5)


def _traced(
    part: nn.Module, inputs: dict[str, Tensor], outputs: list[str], free_axes: Any
) -> onnx.ModelProto:
    program = torch.onnx.export(
        part.eval(),
        tuple(inputs.values()),
        input_names=list(inputs),
        output_names=outputs,
        dynamic_shapes=free_axes,
        opset_version=OPSET,
        custom_translation_table={torch.ops.aten.gelu.default: _gelu},
        verbose=False,
    )
    assert program is not None
    model = program.model_proto
    del model.graph.value_info[:]  # The two parts give the same names to different sizes.
    for node in model.graph.node:
        del node.metadata_props[:]  # Stack traces, with this machine's paths.
    return model


def build_graph(network: Network, interface: Interface) -> onnx.ModelProto:
    fixed = interface.size is not None
    width, height = interface.size or Size(197, 131)
    reducing = network.reducible and (not fixed or reduction_for(height, width) > 1)
    preparing = Preparing(interface, reducing, network.multiple)
    names = list(JOINTS) if reducing else ["unit"]
    image = interface.input_of(torch.zeros(1 if fixed else 2, 3, height, width, dtype=torch.uint8))
    axes = (0, 1, 2) if interface.uint8 else (0, 2, 3)
    named = dict(zip(axes, ("batch", "height", "width"), strict=True))
    first = _traced(preparing, {INPUT: image}, names, None if fixed else (named,))

    examples = preparing(image) if fixed else [torch.zeros(2, 3, *JOINTS[name]) for name in names]
    inputs = {name: each.clone() for name, each in zip(names, examples, strict=True)}
    free = dict.fromkeys((0, 2, 3), torch.export.Dim.DYNAMIC)
    all_free = (free, (free, free)) if reducing else (free,)
    second = _traced(Restoring(interface, network), inputs, [OUTPUT], None if fixed else all_free)

    first = onnx.compose.add_prefix(first, "prepare/", rename_inputs=False)
    joints = [(each.name, name) for each, name in zip(first.graph.output, names, strict=True)]
    model = onnx.compose.merge_models(first, second, joints)
    model.graph.output[0].type.CopyFrom(model.graph.input[0].type)  # In place of a long formula.
    return model
