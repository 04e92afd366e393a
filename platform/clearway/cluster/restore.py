"""Spreads a restore job over a Ray cluster. Each actor runs the same code as a local job."""

import json
import math
from collections.abc import Sequence
from typing import Any

import ray.data
import torch

from clearway import storage
from clearway.cluster.runtime import ray_session, require_shared
from clearway.restoration.job import Outcome, Outcomes, restore_files
from clearway.restoration.plan import Task
from clearway.restoration.restorer import Restorer
from clearway_models.errors import ClearwayError
from clearway_models.networks.base import Network

FILES_PER_BLOCK = 32
BLOCKS_PER_ACTOR = 4  # At least, so that a slow file does not leave the other actors idle.
# On one thread torch picks other kernels, whose last bits differ from those of a local run.
ACTOR_THREADS = 2


class RestoreActor:
    """Rows are JSON, because Arrow takes no file name that is not UTF-8."""

    def __init__(self, network: Network, device: str | None, strength: float, threads: int) -> None:
        torch.set_num_threads(threads)
        self.restorer, self.strength = Restorer(network, device), strength

    def __call__(self, block: dict[str, Any]) -> dict[str, list[str]]:
        tasks = [Task(*json.loads(row)) for row in block["item"]]
        outcomes = restore_files(self.restorer, tasks, self.strength)
        return {"outcome": [json.dumps(outcome) for outcome in outcomes]}


def restore_on_cluster(
    network: Network, tasks: Sequence[Task], strength: float, device: str | None
) -> Outcomes:
    """An actor for each GPU, or for every two CPUs if there is none or `device` is `cpu`.

    The network travels with the job, so the nodes need only reach the inputs and the output.
    """
    if device not in (None, "cpu", "cuda"):
        raise ClearwayError(f"on a cluster the device must be cpu or cuda, not '{device}'")
    if not tasks:
        return
    rows = [
        json.dumps([storage.absolute(part) if isinstance(part, str) else part for part in task])
        for task in tasks
    ]
    with ray_session():
        require_shared(*(name for task in tasks for name in (task.source, task.destination)))
        resources = ray.cluster_resources()
        asked, device = device, device or ("cuda" if resources.get("GPU") else "cpu")
        if device == "cuda" and not resources.get("GPU"):
            raise ClearwayError("the cluster has no GPU; leave --device out")
        threads = min(ACTOR_THREADS, torch.get_num_threads())
        largest_node = max(node["Resources"].get("CPU", 0) for node in ray.nodes())
        cpus = min(threads, largest_node or threads)
        room = resources["GPU"] if device == "cuda" else resources.get("CPU", 0) // cpus
        slots = max(1, int(room))
        blocks = max(math.ceil(len(rows) / FILES_PER_BLOCK), BLOCKS_PER_ACTOR * slots)
        blocks = min(blocks, len(rows))
        outcomes = ray.data.from_items(rows, override_num_blocks=blocks).map_batches(
            RestoreActor,
            # Unless CUDA was asked for, an actor whose GPU does not work takes its CPU.
            fn_constructor_args=(network, asked if device == "cuda" else device, strength, threads),
            batch_size=None,
            compute=ray.data.ActorPoolStrategy(
                min_size=1, initial_size=min(slots, blocks), max_size=blocks
            ),
            num_cpus=cpus,
            num_gpus=int(device == "cuda"),
        )
        for block in outcomes.iter_batches(batch_size=None, prefetch_batches=0):
            yield from (Outcome(*json.loads(row)) for row in block["outcome"])
