"""Muon (Jordan et al. 2024) on timm's orthogonalisation, in a precision of the caller's choice.

`timm.optim.Muon` always works in bf16, which triples a step's time on a CPU without it, and
`torch.optim.Muon` refuses convolutions.
"""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.95
NEWTON_SCHULZ = [(3.4445, -4.7750, 2.0315)]
SMALLEST_SIDE = 16


def suits_muon(parameter: Tensor) -> bool:
    """Hidden layers do. Biases, norms and layers next to the picture are left to Adam."""
    return parameter.ndim > 1 and min(parameter.shape[:2]) >= SMALLEST_SIDE


class Muon(torch.optim.Optimizer):
    def __init__(self, groups: list[dict[str, Any]], precision: torch.dtype) -> None:
        from timm.optim import muon  # Over a second, which a run with Adam need not wait.

        super().__init__(groups, {})
        self.precision, self._timm = precision, muon

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            alike = defaultdict(list)
            for parameter in group["params"]:
                if parameter.grad is not None:
                    alike[parameter.shape].append(parameter)
            for parameters in alike.values():
                self._update(parameters, group["lr"], group["weight_decay"])

    def _update(self, parameters: list[Tensor], rate: Tensor, decay: float) -> None:
        for parameter in parameters:
            if not self.state[parameter]:
                self.state[parameter]["momentum"] = torch.zeros_like(parameter)
        momenta = [self.state[each]["momentum"] for each in parameters]
        gradients = [each.grad for each in parameters if each.grad is not None]
        torch._foreach_lerp_(momenta, gradients, 1 - MOMENTUM)
        ahead = torch.stack(torch._foreach_lerp(gradients, momenta, MOMENTUM))
        matrices = ahead.flatten(2)
        updates = self._timm.zeropower_via_newtonschulz(
            matrices, 5, NEWTON_SCHULZ, 1e-12, dtype=self.precision
        )
        # This scale gives updates the size of Adam's, so that one rate serves both.
        updates = updates.to(ahead.dtype) * (self._timm.get_lr_scale(matrices.shape) * rate)
        torch._foreach_mul_(parameters, 1 - rate * decay)
        torch._foreach_sub_(parameters, updates.reshape(ahead.shape).unbind())
