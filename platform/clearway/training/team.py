"""This worker's place among those that train together."""

from dataclasses import dataclass

import torch
from torch import Tensor, distributed, nn


@dataclass(frozen=True)
class Team:
    device: torch.device
    rank: int = 0
    size: int = 1
    layout: torch.memory_format = torch.channels_last

    @property
    def leads(self) -> bool:
        return self.rank == 0

    @property
    def on_gpu(self) -> bool:
        return self.device.type == "cuda"

    def total(self, values: Tensor) -> Tensor:
        if self.size > 1:
            distributed.all_reduce(values)
        return values

    def synchronised(self, module: nn.Module) -> nn.Module:
        """`module`, with the gradients of what now requires them averaged over the team."""
        if self.size == 1:
            return module
        return nn.parallel.DistributedDataParallel(module, gradient_as_bucket_view=True)

    def check_identical(self, module: nn.Module) -> None:
        if self.size == 1:
            return
        own = torch.stack([parameter.detach().double().sum() for parameter in module.parameters()])
        everyone = [torch.empty_like(own) for _ in range(self.size)]
        distributed.all_gather(everyone, own)
        if not all(torch.equal(own, other) for other in everyone):
            raise RuntimeError("the workers' weights have drifted apart")
