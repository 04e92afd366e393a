"""Stops a network from being built far larger than the weights that are to fill it."""

import math
from collections.abc import Callable, Collection, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

FACTORIES = (torch.empty, torch.zeros, torch.ones, torch.rand, torch.randn)
SPARE_TENSORS = 2000


class Allowance(TorchFunctionMode):
    """In this thread, a tensor past the allowance raises ValueError before it is allocated.

    Building on the meta device would need a second build, and would not end for a billion layers.
    """

    def __init__(self, stored: Collection[Tensor], spare_values: int) -> None:
        super().__init__()
        self.values = 2 * sum(tensor.numel() for tensor in stored) + spare_values
        self.tensors = 2 * len(stored) + SPARE_TENSORS

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if func in FACTORIES:
            shape = kwargs.get("size", args[0] if args and isinstance(args[0], Sequence) else args)
            self.values -= abs(math.prod(shape))
            self.tensors -= 1
            if min(self.values, self.tensors) < 0:
                raise ValueError("its options ask for far more weights than the file holds")
        return func(*args, **kwargs)
