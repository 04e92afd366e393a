"""Replays a training step as one CUDA graph: launching its kernels costs more than they do."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor

Step = Callable[[Mapping[str, Tensor]], dict[str, Tensor]]
WARM_UP = 3  # Real steps, in which kernels are chosen and the optimiser's state is made.


class GraphedStep:
    """Batches must keep their shape. A result is overwritten by the next call."""

    def __init__(self, step: Step) -> None:
        self._step, self._calls = step, 0
        self._stream, self._graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()

    def __call__(self, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        self._calls += 1
        if self._calls <= WARM_UP:
            torch.cuda.synchronize()
            with torch.cuda.stream(self._stream):
                result = self._step(batch)
            torch.cuda.synchronize()
            return result
        if self._calls == WARM_UP + 1:
            self._batch = {name: images.clone() for name, images in batch.items()}
            with torch.cuda.graph(self._graph, stream=self._stream):
                self._result = self._step(self._batch)
        for name, images in batch.items():
            self._batch[name].copy_(images)
        self._graph.replay()
        return self._result
