"""One trial on one of a crew's workers, which keeps the training data for the next."""

import gc
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import ray
import ray.train
import ray.train.torch
import torch

from clearway.cluster import fitting
from clearway.cluster.placement import MOST_READERS
from clearway.datasets.shards import Planes
from clearway.outages import expect_answers
from clearway.training.data import Chunk
from clearway.training.loop import Job, Training
from clearway.training.team import Team
from clearway_models.errors import ClearwayError


@dataclass
class KeptData:
    """A mapper that reads the same chunks once. Ray Data would start readers for each trial."""

    chunks: Sequence[Chunk] = ()
    contents: list[list[Planes]] = field(default_factory=list)

    def __call__(
        self, read: Callable[[Chunk], list[Planes]], chunks: Sequence[Chunk]
    ) -> Iterator[list[Planes]]:
        if chunks != self.chunks:
            with ThreadPoolExecutor(MOST_READERS) as pool:
                self.chunks, self.contents = chunks, list(pool.map(read, chunks))
        return ([dict(row) for row in rows] for rows in self.contents)  # The feed empties rows.


def _train_from_memory(job: Job, desk: Any, kept: KeptData) -> None:
    context = ray.train.get_context()
    team = Team(ray.train.torch.get_device(), context.get_world_rank(), context.get_world_size())
    try:
        Training(job, team, lambda progress: ray.get(desk.post.remote(progress)), kept).run()
    except (ClearwayError, torch.OutOfMemoryError) as error:
        ray.get(desk.fail.remote(str(error)))


def run_trial(job: Job, order: dict[str, Any], kept: KeptData) -> None:
    expect_answers()
    torch.set_num_threads(order["threads"])
    if sum(chunk.memory for chunk in job.data.train) <= job.config.train.memory_gb * 2**30:
        _train_from_memory(job, order["mailbox"], kept)
    else:
        fitting._work({**order, "job": ray.put(job)})
    if torch.cuda.is_initialized():
        torch.compiler.reset()  # Else later trials would pass the limit on recompiling.
    gc.collect()
    torch.cuda.empty_cache()
