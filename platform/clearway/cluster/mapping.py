"""Maps a function over items with Ray Data, streaming the results back in order."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import ray.data

from clearway.outages import expect_answers
from clearway_models.errors import ClearwayError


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
