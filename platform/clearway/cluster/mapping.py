"""Maps a function over items with Ray Data, streaming the results back in order."""

import logging
import os
import pickle
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import ray.data

from clearway.cluster.runtime import LOG_VARIABLE
from clearway_models.errors import ClearwayError


def ray_map(
    function: Callable[[Any], Any], items: Sequence[Any], cpus: float = 1, gpus: float = 0
) -> Iterator[Any]:
    """A user's fault in a task is raised here as it was there, without Ray's wrapping."""

    def apply(row: dict[str, Any]) -> dict[str, bytes]:
        try:
            result = function(items[row["id"]])
        except ClearwayError as error:
            result = ClearwayError(str(error))
        return {"result": pickle.dumps(result)}  # It goes only to the process that asked for it.

    if not os.environ.get(LOG_VARIABLE):
        logging.getLogger("ray.data").setLevel(logging.ERROR)
    dataset = ray.data.range(len(items), override_num_blocks=len(items))
    dataset = dataset.map(apply, num_cpus=cpus, num_gpus=gpus)
    dataset.context.execution_options.preserve_order = True
    for batch in dataset.iter_batches(batch_size=None, batch_format="pyarrow"):
        for cell in batch["result"]:
            result = pickle.loads(cell.as_buffer())
            if isinstance(result, ClearwayError):
                raise result
            yield result
