"""What a run learns from and is validated on, as chunks that any worker can read."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import islice
from typing import Protocol

import torch

from clearway.config.schema import Config
from clearway.datasets.likeness import file_digests, picture_digest
from clearway.datasets.manifest import RECORDINGS, Manifest, Shard
from clearway.datasets.pairs import Pair, find_pairs, read_pair
from clearway.datasets.samples import draw_sample
from clearway.datasets.shards import Planes, check_shards, read_shard
from clearway.datasets.sources import at_working_size
from clearway.datasets.splits import held_pairs
from clearway.runtime import storage
from clearway.runtime.records import digest
from clearway.runtime.storage import checksum
from clearway_models.errors import ClearwayError
from clearway_models.objectives import OBJECTIVES
from clearway_models.simulation.settings import Synthesis

PAIRS_PER_CHUNK = 8
PAIR = ("input", "target")


class Chunk(Protocol):
    @property
    def rows(self) -> int: ...

    @property
    def memory(self) -> int: ...

    def read(self) -> list[Planes]: ...


@dataclass(frozen=True)
class ShardChunk:
    uri: str
    shard: Shard
    columns: dict[str, str]  # By the name that training knows each by.

    @property
    def rows(self) -> int:
        return len(self.shard.sources) if "photo" in self.columns else self.shard.samples

    @property
    def memory(self) -> int:
        return 3 * len(self.columns) * self.shard.pixels * self.rows // self.shard.samples

    def read(self) -> list[Planes]:
        wanted = set(self.columns.values())
        return [
            {name: sample.images[column] for name, column in self.columns.items()}
            for sample in read_shard(self.uri, self.shard, sorted(wanted))
            if sample.images.keys() == wanted
        ]


@dataclass(frozen=True)
class PairChunk:
    pairs: Sequence[Pair]
    size: int

    @property
    def rows(self) -> int:
        return len(self.pairs)

    @property
    def memory(self) -> int:
        return self.rows * 2 * 3 * 2 * self.size**2  # Allows for sides of two to one.

    def read(self) -> list[Planes]:
        return [
            {
                name: at_working_size(rgb, self.size, pair.hazy)
                for name, rgb in zip(PAIR, read_pair(pair), strict=True)
            }
            for pair in self.pairs
        ]


@dataclass(frozen=True)
class TrainingData:
    train: Sequence[Chunk]
    validation: Sequence[Chunk]
    samples: int  # In one epoch.
    fresh: bool  # Training rows are a photo and its depth, to be simulated on the device.
    fingerprint: str
    # Set when validation rows are photos too, to be simulated once under these settings.
    validation_synthesis: Synthesis | None = None

    def fits_in_memory(self, config: Config) -> bool:
        return sum(chunk.memory for chunk in self.train) <= config.train.memory_gb * 2**30

    def validation_pairs(self, config: Config, device: torch.device) -> list[Planes]:
        rows: Iterator[Planes] = (row for chunk in self.validation for row in chunk.read())
        chosen = list(islice(rows, config.validation.limit))
        if self.validation_synthesis is None:
            return chosen
        names = image_names(config, PAIR)
        pairs = []
        for index, planes in enumerate(chosen):
            wanted = list(names.values())
            drawn = draw_sample("", index, planes, self.validation_synthesis, 0, wanted, device)
            pairs.append({role: drawn.images[name] for role, name in names.items()})
        return pairs


def image_names(config: Config, roles: Sequence[str] | None = None) -> dict[str, str]:
    """Which of a sample's images plays each role in the objective's batch."""
    chosen = {"input": config.train.input, "target": config.train.target}
    return {role: chosen.get(role, role) for role in roles or OBJECTIVES[config.objective].IMAGES}


def from_dataset(config: Config, uri: str, manifest: Manifest) -> TrainingData:
    check_shards(uri, manifest.shards)
    photos = {"photo": "photo", "depth": "depth"}
    fresh = config.train.fresh
    # A run is validated on the task it learns, which is not the stored one under other settings.
    synthesis = config.validation.synthesis or (config.synthesis if fresh else None)
    if synthesis == manifest.origin.synthesis:
        synthesis = None
    needs_photos = fresh or synthesis or set(image_names(config).values()) - {"low_hazy", "clear"}
    if needs_photos and storage.exists(storage.join(uri, RECORDINGS)):
        raise ClearwayError(f"{uri}: `adapt` made this dataset, and it holds pairs but no photos")

    def chunks(split: str, columns: dict[str, str]) -> list[Chunk]:
        return [ShardChunk(uri, shard, columns) for shard in manifest.of_split(split)]

    return TrainingData(
        chunks("train", photos if fresh else image_names(config)),
        chunks("validation", photos if synthesis else image_names(config, PAIR)),
        manifest.samples("train"),
        fresh,
        manifest.fingerprint,
        synthesis.for_validation() if synthesis else None,
    )


def _pair_chunks(config: Config, pairs: Sequence[Pair]) -> list[Chunk]:
    mixed = sorted(pairs, key=lambda pair: digest(pair.name))
    starts = range(0, len(mixed), PAIRS_PER_CHUNK)
    return [PairChunk(mixed[at : at + PAIRS_PER_CHUNK], config.data.size) for at in starts]


def _fingerprint(pairs: Sequence[Pair]) -> str:
    return digest([(each.name, checksum(each.hazy), checksum(each.clear)) for each in pairs])[:16]


def from_pairs(config: Config, uri: str, begun_on: str | None = None) -> TrainingData:
    pairs = find_pairs(uri)
    held, fingerprint = held_pairs(pairs, config.data, _fingerprint(pairs), begun_on)
    train = [pair for pair in pairs if pair.scene not in held]
    validation = [pair for pair in pairs if pair.scene in held]
    chunks = _pair_chunks(config, train), _pair_chunks(config, validation)
    return TrainingData(*chunks, len(train), False, fingerprint)


def validated_on(data: TrainingData, config: Config, pairs: Sequence[Pair]) -> TrainingData:
    """`data`, with real pairs in place of its own validation set."""
    return replace(
        data,
        validation=_pair_chunks(config, pairs),
        validation_synthesis=None,
        fingerprint=digest(data.fingerprint, _fingerprint(pairs))[:16],
    )


def pictures_seen(data: TrainingData) -> set[str]:
    with ThreadPoolExecutor(4) as pool:
        return set().union(*pool.map(_digests, [*data.train, *data.validation]))


def _digests(chunk: Chunk) -> list[str]:
    if isinstance(chunk, PairChunk):
        return file_digests([uri for pair in chunk.pairs for uri in (pair.hazy, pair.clear)])
    assert isinstance(chunk, ShardChunk)
    samples = read_shard(chunk.uri, chunk.shard, ["photo"])
    return [picture_digest(sample.images["photo"]) for sample in samples if sample.images]
