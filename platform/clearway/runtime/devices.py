"""Chooses the hardware. A GPU counts only if it can run a kernel."""

import warnings
from functools import cache

import torch

from clearway.runtime.progress import console
from clearway_models.errors import ClearwayError


@cache
def fault_of(device: str) -> str | None:
    """torch lists a card even if the driver is too old for it, or it has no code for that card."""
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.ones(1, device=device).add_(1).item()
    except (RuntimeError, AssertionError) as error:
        return str(error).strip().partition("\n")[0] or type(error).__name__
    return None


@cache
def _say_once(notice: str) -> None:
    console.print(notice)


def choose_device(name: str | torch.device | None) -> torch.device:
    """The named device, or the first CUDA GPU that works, or the CPU. Apple's GPU is `mps`."""
    if str(name) == "cpu":
        return torch.device("cpu")
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    cuda = ["cuda", *gpus] if gpus else []
    if name is None:
        if working := next((each for each in cuda if not fault_of(each)), None):
            return torch.device(working)
        if cuda:
            _say_once(f"Using the CPU, since the GPU does not work: {fault_of('cuda')}")
        return torch.device("cpu")
    known = ["cpu", *cuda, *(["mps"] if torch.backends.mps.is_available() else [])]
    if str(name) not in known:
        raise ClearwayError(f"no device '{name}' here; choose from: {', '.join(known)}")
    if fault := fault_of(str(name)):
        raise ClearwayError(f"the device '{name}' does not work: {fault}")
    return torch.device(name)
