"""Whether `torch.compile` works here. It needs a C compiler, and fails late without one."""

from functools import cache

import torch


@cache
def can_compile(device: torch.device) -> bool:
    try:
        torch.compile(lambda values: values.sin() + 1)(torch.zeros(8, device=device))
    except Exception:  # Each backend and compiler raises errors of its own.
        return False
    return True
