"""How many training workers to start, and what each reserves."""

from typing import NamedTuple

import ray
import torch
from joblib import cpu_count  # Unlike `os`, it heeds a container's limit and `taskset`.

from clearway.cluster.environment import autoscaled_gpus, cluster_address
from clearway.runtime.devices import choose_device
from clearway_models.errors import ClearwayError

# Workers that reserve every CPU starve other jobs' Ray Data, which then hangs without a word.
WORKER_CPU_SHARE = 0.5
MOST_READERS = 8


class Placement(NamedTuple):
    workers: int
    gpu: bool
    threads: int  # For each worker.

    @property
    def resources(self) -> dict[str, float]:
        return {"CPU": WORKER_CPU_SHARE * self.threads, "GPU": int(self.gpu)}


def readers(workers_here: int) -> int:
    """How many tasks read data for one of this node's workers."""
    return max(1, min(MOST_READERS, cpu_count() // workers_here - 1))


def _capacity() -> list[tuple[int, int]]:
    """The CPUs and GPUs of each node. A private Ray need not be running yet."""
    if ray.is_initialized() or cluster_address():
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        return [(int(node.get("CPU", 0)), int(node.get("GPU", 0))) for node in nodes]
    usable = choose_device(None).type == "cuda"
    return [(cpu_count(), torch.cuda.device_count() if usable else 0)]


def place(workers: int | None, jobs: int = 1, device: str | None = None) -> Placement:
    """By default a worker for each GPU, or one on the CPU. `jobs` such runs share the cluster."""
    nodes = _capacity()
    cpus, gpus = map(sum, zip(*nodes, strict=True))
    running, gpus = gpus, max(gpus, autoscaled_gpus())  # Asking for more starts their nodes.
    known = ["cpu", "cuda"] if gpus else ["cpu"]
    if device not in (None, *known):
        raise ClearwayError(
            f"--device: cannot train on '{device}'; choose from: {', '.join(known)}"
        )
    if device == "cpu":
        running = gpus = 0
    workers = workers or max(1, running // jobs)
    room, kind = (gpus, "GPU") if gpus else (cpus, "CPU")
    if workers * jobs > room:
        raise ClearwayError(
            f"--workers: {workers * jobs} workers need a {kind} each, and there are only {room}"
        )
    if gpus:
        return Placement(workers, True, 1)
    usable = [count for count, _ in nodes if count]
    on_each = -(-workers * jobs // len(usable))
    return Placement(workers, False, max(1, min(usable) // on_each))
