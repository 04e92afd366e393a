"""Ray Data stages: a function over items, and a pool of actors that each hold a model."""

import json
import math
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import ray.data
import torch

from clearway.runtime.outages import expect_answers
from clearway_models.errors import ClearwayError

ROWS_PER_BLOCK = 32
BLOCKS_PER_ACTOR = 4  # At least, so that a slow row does not leave the other actors idle.
# On one thread torch picks other kernels, whose last bits differ from those of a local run.
ACTOR_THREADS = 2

# Takes the device, and returns the function that an actor applies to each block of rows.
Builder = Callable[[str | None], Callable[[list[Any]], Iterable[Any]]]


def ray_map(
    function: Callable[[Any], Any],
    items: Sequence[Any],
    cpus: float = 1,
    gpus: float = 0,
    tasks: int | None = None,
    ahead_bytes: float | None = None,
    per_task: int = 1,
) -> Iterator[Any]:
    """At most `tasks` run at once, and they pause once `ahead_bytes` of results wait.

    A user's fault in a task is raised here as it was there, without Ray's wrapping.
    """

    def apply(row: dict[str, Any]) -> dict[str, bytes]:
        expect_answers()
        try:
            result = function(items[row["item"]])
        except ClearwayError as error:
            result = ClearwayError(str(error))
        return {"result": pickle.dumps(result)}  # It goes only to the process that asked for it.

    # Not `range`, whose tasks need a whole free CPU.
    blocks = -(-len(items) // per_task)
    indices = ray.data.from_items(list(range(len(items))), override_num_blocks=blocks)
    pool = ray.data.TaskPoolStrategy(size=tasks)
    dataset = indices.map(apply, num_cpus=cpus, num_gpus=gpus, compute=pool)
    options = dataset.context.execution_options
    options.preserve_order = True
    options.resource_limits = options.resource_limits.copy(object_store_memory=ahead_bytes)
    for batch in dataset.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
        for cell in batch["result"]:
            result = pickle.loads(cell.as_buffer())
            if isinstance(result, ClearwayError):
                raise result
            yield result


class _Actor:
    """Rows are JSON, because Arrow takes no file name that is not UTF-8."""

    def __init__(self, build: Builder, device: str | None, threads: int) -> None:
        torch.set_num_threads(threads)
        self.function = build(device)

    def __call__(self, block: dict[str, Any]) -> dict[str, list[str]]:
        results = self.function([json.loads(row) for row in block["item"]])
        return {"result": [json.dumps(result) for result in results]}


def map_on_actors(build: Builder, rows: Sequence[Any], device: str | None) -> Iterator[Any]:
    """An actor for each GPU, or for every two CPUs if there is none or `device` is `cpu`."""
    resources = ray.cluster_resources()
    if device == "cuda" and not resources.get("GPU"):
        raise ClearwayError("the cluster has no GPU; leave --device out")
    gpu = device != "cpu" and bool(resources.get("GPU"))
    threads = min(ACTOR_THREADS, torch.get_num_threads())
    largest_node = max(node["Resources"].get("CPU", 0) for node in ray.nodes())
    cpus = min(threads, largest_node or threads)
    slots = max(1, int(resources["GPU"] if gpu else resources.get("CPU", 0) // cpus))
    blocks = min(max(math.ceil(len(rows) / ROWS_PER_BLOCK), BLOCKS_PER_ACTOR * slots), len(rows))
    items = ray.data.from_items([json.dumps(row) for row in rows], override_num_blocks=blocks)
    results = items.map_batches(
        _Actor,
        # Unless CUDA was asked for, an actor whose GPU does not work takes its CPU.
        fn_constructor_args=(build, device if gpu else "cpu", threads),
        batch_size=None,
        compute=ray.data.ActorPoolStrategy(
            min_size=1, initial_size=min(slots, blocks), max_size=blocks
        ),
        num_cpus=cpus,
        num_gpus=int(gpu),
    )
    for block in results.iter_batches(batch_size=None, prefetch_batches=0):
        yield from map(json.loads, block["result"])
