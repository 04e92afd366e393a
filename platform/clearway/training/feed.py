"""Batches in a seeded order. The step number alone says where a run stands in its data."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import lru_cache
from itertools import chain, count, islice
from operator import methodcaller
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from clearway.config.schema import Config
from clearway.datasets.building import Mapper
from clearway.datasets.shards import DEPTH_UNIT, Planes
from clearway.runtime.records import seed_of
from clearway.runtime.threads import Ahead
from clearway.training.data import Chunk, TrainingData, image_names
from clearway.training.worker import Worker
from clearway_models.objectives import OBJECTIVES
from clearway_models.simulation.pipeline import simulate
from clearway_models.simulation.views import cut_tiles, cut_views

READ, READERS = methodcaller("read"), 8
CPU_GROUP_PIXELS = 8 * 256**2


class Pool(NamedTuple):
    """Whole photos on the device, laid out as `cut_views` takes them."""

    planes: dict[str, Tensor]
    layout: np.ndarray

    @classmethod
    def of(cls, chunks: Iterator[list[Planes]], device: torch.device) -> "Pool":
        rows = [row for chunk in chunks for row in chunk]
        sizes = np.array([next(iter(row.values())).shape[:2] for row in rows], np.int64)
        starts = np.cumsum(sizes.prod(1)) - sizes.prod(1)
        planes = {}
        for name in list(rows[0]):
            flat = np.concatenate([row.pop(name).reshape(-1) for row in rows])
            signed = flat.view(np.int16) if name == "depth" else flat  # torch can index this type.
            planes[name] = torch.from_numpy(signed).view(int(sizes.prod(1).sum()), -1).to(device)
        return cls(planes, np.column_stack([starts, sizes]))


@lru_cache(4)
def _shuffled(length: int, *seed: int) -> np.ndarray:
    return np.random.default_rng(seed).permutation(length)


class Feed:
    def __init__(self, config: Config, data: TrainingData, worker: Worker, stream: Mapper) -> None:
        self.config, self.data, self.worker, self.stream = config, data, worker, stream
        self.slots = np.arange(worker.rank, config.train.batch, worker.size)  # Ours, in each batch.
        self.names = image_names(config)
        self.budget = config.train.memory_gb * 2**30
        self.resident = data.fits_in_memory(config) or len(data.train) < worker.size
        self.prepare: Callable[..., dict[str, Tensor]] = (
            self._prepare if worker.on_gpu else self._prepare_in_groups
        )

    @contextmanager
    def running(self, start: int) -> Iterator[Iterator[dict[str, Tensor]]]:
        """`batches`. On a CPU a thread makes them ahead, in the gaps that a step leaves."""
        if self.worker.on_gpu:
            yield self.batches(start)
            return

        def on_fewer_threads() -> Iterator[dict[str, Tensor]]:
            torch.set_num_threads(max(1, torch.get_num_threads() // 2))  # For the calling thread.
            yield from self.batches(start)

        with closing(Ahead(on_fewer_threads())) as ahead:
            try:
                yield iter(ahead)
            finally:
                torch.set_num_threads(torch.get_num_threads())  # New threads take the last one set.

    def batches(self, start: int) -> Iterator[dict[str, Tensor]]:
        """This worker's part of every batch from step `start` on."""
        first_seed = seed_of(self.config.seed)
        picks = self._from_memory(start) if self.resident else self._streamed(start)
        for step, (pool, rows) in enumerate(picks, start):
            seeds = first_seed + step * self.config.train.batch + self.slots
            orders = torch.from_numpy(np.column_stack([pool.layout[rows], seeds]))
            yield self.prepare(pool.planes, orders.to(self.worker.device, non_blocking=True))

    def _prepare_in_groups(self, planes: dict[str, Tensor], orders: Tensor) -> dict[str, Tensor]:
        """A stage that one sample has drawn copies its whole group, so a CPU takes small ones."""
        size = max(1, CPU_GROUP_PIXELS // self.config.train.crop**2)
        groups = [self._prepare(planes, each) for each in orders.split(size)]
        return {role: torch.cat([group[role] for group in groups]) for role in groups[0]}

    def _prepare(self, planes: dict[str, Tensor], orders: Tensor) -> dict[str, Tensor]:
        train, seeds = self.config.train, orders[:, 3]
        how = planes, orders[:, :3].contiguous(), seeds, train.crop, train.view
        if OBJECTIVES[self.config.objective].TILED:
            tiles = cut_tiles(*how).items()
            return {role: each.contiguous(memory_format=self.worker.layout) for role, each in tiles}
        views = cut_views(*how)
        if self.data.fresh:
            photo, depth = views["photo"] / 255, views["depth"] * DEPTH_UNIT
            wanted = tuple(self.names.values())
            images = simulate(photo, depth, seeds, self.config.synthesis, wanted).images
            views = {role: (images[name] * 255).round_() for role, name in self.names.items()}
        return {
            role: (levels / 255).contiguous(memory_format=self.worker.layout)
            for role, levels in views.items()
        }

    def _from_memory(self, start: int) -> Iterator[tuple[Pool, np.ndarray]]:
        """Each worker holds the whole set, so the batches are the same at any worker count."""
        with ThreadPoolExecutor(READERS) as threads:
            pool = Pool.of(threads.map(READ, self.data.train), self.worker.device)
        rows = len(pool.layout)
        for step in count(start):
            places = (divmod(step * self.config.train.batch + slot, rows) for slot in self.slots)
            picked = [_shuffled(rows, self.config.seed, epoch)[at] for epoch, at in places]
            yield pool, np.array(picked)

    def _windows(self, epoch: int) -> list[list[Chunk]]:
        """This worker's chunks for an epoch, in groups of which two fit in memory."""
        order = _shuffled(len(self.data.train), self.config.seed, epoch)
        windows: list[list[Chunk]] = []
        held = self.budget
        for chunk in (
            self.data.train[index] for index in order[self.worker.rank :: self.worker.size]
        ):
            if held + chunk.memory > self.budget / 2:
                windows.append([])
                held = 0
            windows[-1].append(chunk)
            held += chunk.memory
        return windows

    def _streamed(self, skip: int) -> Iterator[tuple[Pool, np.ndarray]]:
        size = len(self.slots)
        for epoch in count():
            windows, reader = self._windows(epoch), None
            for index, window in enumerate(windows):
                rows = sum(chunk.rows for chunk in window)
                batches = -(-rows // size)
                if skip >= batches:
                    skip -= batches
                    continue
                reader = reader or iter(self.stream(READ, [*chain(*windows[index:])]))
                pool = Pool.of(islice(reader, len(window)), self.worker.device)
                order = _shuffled(rows, self.config.seed, epoch, index, self.worker.rank)
                for picked in np.resize(order, (batches, size))[skip:]:
                    yield pool, picked
                skip = 0
