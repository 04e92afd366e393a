"""Plans a dataset's shards, has them written, and commits the manifest."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, tee
from typing import Any

import numpy as np

from clearway.config.schema import Config
from clearway.config.trees import differences
from clearway.datasets.manifest import (
    MANIFEST,
    DepthSource,
    Manifest,
    Origin,
    Shard,
    Split,
    commit_manifest,
    has_manifest,
    read_manifest,
)
from clearway.datasets.samples import samples_of
from clearway.datasets.shards import (
    DEPTH_UNIT,
    IMAGES,
    check_shards,
    finished_shard,
    read_shard,
    write_shard,
)
from clearway.datasets.sources import Source, check_depth_kind, find_sources
from clearway.datasets.splits import held_sources
from clearway.media.depth_model import load_depth_model
from clearway.media.sheets import picture_grid
from clearway.runtime import storage
from clearway.runtime.memory import reuse_freed_memory
from clearway.runtime.progress import progress_bar
from clearway.runtime.records import digest
from clearway_models.errors import ClearwayError
from clearway_models.simulation.depth import FAR

CONTACT_SHEET = "contact-sheet.png"
SHEET_ROWS = 10
SHARD_SAMPLES, AT_SIZE = 16, 480  # Larger photos make for fewer, so a task's memory stays level.

# Applies a function to each item, in order: the built-in `map`, or Ray Data.
Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]


@dataclass(frozen=True)
class ShardTask:
    uri: str
    origin: Origin
    split: Split
    sources: Sequence[Source]
    draws: range

    def run(self) -> Shard:
        # The name follows from the inputs, so a rerun reuses exactly the shards that still hold.
        inputs = [(source.name, source.checksum) for source in self.sources]
        settings = self.origin.model_dump(exclude={"photos"})
        name = digest(settings, inputs, self.draws.start)[:20]
        file = f"shards/{self.split}-{name}.parquet"
        if finished := finished_shard(self.uri, file, self.split):
            return finished
        reuse_freed_memory()
        drawn = (samples_of(each, self.draws, self.origin, self.split) for each in self.sources)
        return write_shard(self.uri, file, self.split, [s for samples in drawn for s in samples])


@dataclass(frozen=True)
class Plan:
    uri: str
    origin: Origin
    tasks: list[ShardTask]

    def samples(self, split: Split) -> int:
        return sum(
            len(task.sources) * len(task.draws) for task in self.tasks if task.split == split
        )

    def sources(self, split: Split) -> set[Source]:
        return {source for task in self.tasks if task.split == split for source in task.sources}

    def finished(self) -> Manifest | None:
        """The dataset, if it is there already. Another dataset in its place is an error."""
        if not has_manifest(self.uri):
            return None
        manifest = read_manifest(self.uri)
        stored, given = (each.model_dump(mode="json") for each in (manifest.origin, self.origin))
        if changed := differences(stored, given):
            raise ClearwayError(
                f"{self.uri} holds another dataset, which stays as it is; choose a new --dataset. "
                f"They differ in: {'; '.join(changed)}"
            )
        try:
            check_shards(self.uri, manifest.shards)
        except ClearwayError:
            return None  # Building again replaces the damaged shards alone.
        return manifest


def _depth_source(config: Config, maps: str | None) -> DepthSource:
    model, marks = config.depth.model, config.depth.marks
    if maps and model:
        raise ClearwayError("--depth and depth.model both name a source of depth; choose one")
    if maps:
        return DepthSource(source="maps", kind=config.depth.kind, marks=marks)
    if model:
        model = storage.absolute(model) if os.path.isdir(os.path.expanduser(model)) else model
        load_depth_model(model)
        return DepthSource(source="model", model=model, marks=marks)
    return DepthSource(marks=marks)


def _tasks(uri: str, origin: Origin, sources: Sequence[Source]) -> Iterator[ShardTask]:
    data = origin.data
    validation = held_sources(sources, data, uri)
    most = max(1, min(SHARD_SAMPLES, SHARD_SAMPLES * AT_SIZE**2 // data.size**2))
    together = max(1, most // data.draws)
    splits: tuple[Split, ...] = ("train", "validation")
    for split in splits:
        chosen = [each for each in sources if (each.name in validation) == (split == "validation")]
        # Neighbours by name are often one scene, and a shard should be a fair sample.
        chosen.sort(key=lambda source: digest(data.seed, source.name))
        for first in range(0, data.draws, most):
            draws = range(first, min(first + most, data.draws))
            for start in range(0, len(chosen), together):
                yield ShardTask(uri, origin, split, chosen[start : start + together], draws)


def _place_for(origin: Origin) -> str:
    """A new key changes the hash, so an earlier release's dataset is looked for by its origin."""
    root = storage.join(storage.state_root(), "datasets")
    own = storage.join(root, digest(origin.model_dump())[:16])
    if has_manifest(own):
        return own
    for name in storage.folders_holding(root, MANIFEST):
        uri = storage.join(root, name)
        with suppress(ClearwayError):
            if read_manifest(uri).origin == origin:
                return uri
    return own


def plan_dataset(config: Config, photos: str, depth: str | None, uri: str | None) -> Plan:
    """Without a `uri`, the dataset gets a place of its own under Clearway's state."""
    depth, uri = (storage.absolute(each) if each else None for each in (depth, uri))
    if uri == storage.absolute(photos):
        raise ClearwayError(f"{uri}: the dataset needs a folder other than that of the photos")
    sources = find_sources(storage.absolute(photos), depth, uri)
    origin = Origin(
        data=config.data,
        depth=_depth_source(config, depth),
        synthesis=config.synthesis,
        photos=digest([(source.name, source.checksum) for source in sources])[:16],
    )
    uri = uri or _place_for(origin)
    check_depth_kind(sources, config.depth, uri)
    return Plan(uri, origin, list(_tasks(uri, origin, sources)))


def _contact_sheet(uri: str, shards: Iterable[Shard]) -> bytes:
    samples = (sample for shard in shards for sample in read_shard(uri, shard))
    rows = []
    for sample in islice((each for each in samples if "photo" in each.images), SHEET_ROWS):
        depth = sample.images["depth"][..., 0] * (255 * DEPTH_UNIT / FAR)
        rows.append(
            [*(sample.images[name] for name in IMAGES), depth.clip(0, 255).astype(np.uint8)]
        )
    return picture_grid([*IMAGES, "depth (white is far)"], rows, 280)


def build_dataset(plan: Plan, mapper: Mapper = map) -> Manifest:
    shards: list[Shard] = []
    done = 0
    with progress_bar("Simulating", plan.samples("train") + plan.samples("validation")) as report:
        first, every = tee(mapper(ShardTask.run, plan.tasks))
        sheet = _contact_sheet(plan.uri, first)  # Drawn while the later shards are being made.
        for shard in every:
            shards.append(shard)
            report(done := done + shard.samples)
    storage.write_bytes(storage.join(plan.uri, CONTACT_SHEET), sheet)
    manifest = Manifest(origin=plan.origin, shards=shards)
    commit_manifest(plan.uri, manifest)
    return manifest
