"""The digests of every picture that a run learns from or is validated on."""

from concurrent.futures import ThreadPoolExecutor

from clearway.datasets.likeness import file_digests, picture_digest
from clearway.datasets.shards import read_shard
from clearway.training.data import Chunk, PairChunk, ShardChunk, TrainingData


def pictures_seen(data: TrainingData) -> set[str]:
    with ThreadPoolExecutor(4) as pool:
        return set().union(*pool.map(_digests, [*data.train, *data.validation]))


def _digests(chunk: Chunk) -> list[str]:
    if isinstance(chunk, PairChunk):
        return file_digests([uri for pair in chunk.pairs for uri in (pair.hazy, pair.clear)])
    assert isinstance(chunk, ShardChunk)
    samples = read_shard(chunk.uri, chunk.shard, ["photo"])
    return [picture_digest(sample.images["photo"]) for sample in samples if sample.images]
