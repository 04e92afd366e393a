"""One trial on one of a crew's workers, which keeps the training data for the next."""

import gc
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import torch

from clearway.cluster import trainer as fitting
from clearway.cluster.placement import MOST_READERS
from clearway.datasets.shards import Planes
from clearway.training.data import Chunk
from clearway.training.loop import Job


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


def run_trial(job: Job, order: dict[str, Any], kept: KeptData) -> None:
    fitting.run_job(job, order, kept if job.data.fits_in_memory(job.config) else None)
    if torch.cuda.is_initialized():
        torch.compiler.reset()  # Else later trials would pass the limit on recompiling.
    gc.collect()
    torch.cuda.empty_cache()
