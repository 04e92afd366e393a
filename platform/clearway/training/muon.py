"""Muon (Jordan et al. 2024) for convolutions too, which `torch.optim.Muon` refuses.

It orthogonalises each layer's momentum. Layers of one shape go through that as one batch.
"""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.95
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
SMALLEST_SIDE = 16


def suits_muon(parameter: Tensor) -> bool:
    """Hidden layers do. Biases, norms and layers next to the picture are left to Adam."""
    return parameter.ndim > 1 and min(parameter.shape[:2]) >= SMALLEST_SIDE


def orthogonalised(matrices: Tensor, precision: torch.dtype) -> Tensor:
    """A batch of matrices, each with its singular values brought near 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT, precision).mT
    linear, cubic, quintic = NEWTON_SCHULZ
    result = (matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)).to(precision)
    for _ in range(5):
        gram = result @ result.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic)
        result = torch.baddbmm(result, polynomial, result, beta=linear)
    return result.to(matrices.dtype)


class Muon(torch.optim.Optimizer):
    def __init__(self, groups: list[dict[str, Any]], precision: torch.dtype) -> None:
        super().__init__(groups, {})
        self.precision = precision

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
        # This scale gives updates the size of Adam's, so that one rate serves both.
        updates = orthogonalised(matrices, self.precision) * (
            0.2 * max(matrices.shape[1:]) ** 0.5 * rate
        )
        torch._foreach_mul_(parameters, 1 - rate * decay)
        torch._foreach_sub_(parameters, updates.reshape(ahead.shape).unbind())
