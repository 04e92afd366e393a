"""What makes a network fast on CUDA: half precision, and replaying a recorded pass."""

import copy
import threading
from collections.abc import Callable, Hashable
from typing import Any

import torch
from torch import Tensor, nn

from clearway_models.networks.base import Network

RECORD_AFTER = 20  # Calls in a row on one shape. Mixed photos never get there; a stream soon does.


def with_half_weights(network: Network) -> Network:
    """A copy to run under autocast, which would otherwise cast these weights at every call."""
    half = copy.deepcopy(network)
    for layer in half.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            layer.half()
    return half


class Recording:
    """One call as a CUDA graph, which launches hundreds of small kernels at the cost of one."""

    def __init__(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        self.inputs = [each.clone() if isinstance(each, Tensor) else each for each in arguments]
        # Lazy set-up (compilation, library workspaces) cannot happen during a capture.
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(2):
                function(*self.inputs)
        torch.cuda.current_stream().wait_stream(stream)
        self.graph = torch.cuda.CUDAGraph()
        # Other threads go on uploading and downloading frames meanwhile.
        with torch.cuda.graph(self.graph, stream=stream, capture_error_mode="thread_local"):
            self.output = function(*self.inputs)

    def __call__(self, *arguments: Any) -> Any:
        for kept, given in zip(self.inputs, arguments, strict=True):
            if isinstance(kept, Tensor):
                kept.copy_(given)
        self.graph.replay()
        if isinstance(self.output, Tensor):
            return self.output.clone()
        return tuple(each.clone() for each in self.output)


class Replayed:
    """Calls `function`, from a recording once the same kind of call keeps coming."""

    def __init__(self, function: Callable[..., Any], compiled: bool = False) -> None:
        self.function = function
        self.to_record = torch.compile(function, dynamic=False) if compiled else function
        self.kind: list[Hashable] = []
        self.repeats = 0
        self.recording: Recording | None = None
        self.lock = threading.Lock()  # A recording has one set of buffers.

    def __call__(self, image: Tensor, *rest: Any) -> Any:
        arguments = (image, *rest)
        kind = [(a.shape, a.dtype) if isinstance(a, Tensor) else a for a in arguments]
        with self.lock, torch.cuda.device(image.device):
            if kind != self.kind:
                self.kind, self.repeats, self.recording = kind, 0, None
            self.repeats += 1
            if self.repeats == RECORD_AFTER:
                self.recording = Recording(self.to_record, arguments)
            return (self.recording or self.function)(*arguments)
