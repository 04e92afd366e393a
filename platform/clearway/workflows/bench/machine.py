"""The hardware that figures were measured on."""

import platform
from typing import Any


def describe(device: str | None) -> dict[str, Any]:
    import torch
    from joblib import cpu_count

    from clearway.runtime.devices import choose_device

    chosen = choose_device(device)
    return {
        "device": str(chosen),
        "gpu": torch.cuda.get_device_name(chosen) if chosen.type == "cuda" else None,
        "cpu": f"{platform.machine()} {torch.backends.cpu.get_cpu_capability()}",
        "cores": cpu_count(),
        "threads": torch.get_num_threads(),
        "torch": str(torch.__version__),
    }
