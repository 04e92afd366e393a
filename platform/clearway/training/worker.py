"""This worker's device, and its place among those that train together."""

from dataclasses import dataclass

import torch
from torch import Tensor, distributed, nn


@dataclass(frozen=True)
class Worker:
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

    def all_agree(self, own: bool) -> bool:
        """Workers on different hardware must still make one choice."""
        return self.total(torch.tensor([float(own)], device=self.device)).item() == self.size

    def synchronised(self, module: nn.Module, may_skip_parameters: bool = False) -> nn.Module:
        """`module`, with the gradients of what now requires them averaged over the workers."""
        if self.size == 1:
            return module
        return nn.parallel.DistributedDataParallel(
            module, gradient_as_bucket_view=True, find_unused_parameters=may_skip_parameters
        )

    @torch.no_grad()
    def align(self, module: nn.Module) -> None:
        """Give all the leader's weights. Unlike processors round their updates differently."""
        if self.size > 1:
            for parameter in module.parameters():
                distributed.broadcast(leading := parameter.contiguous(), 0)
                parameter.copy_(leading)


def has_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
