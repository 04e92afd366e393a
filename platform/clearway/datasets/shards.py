"""Parquet shards. Images are raw row-major bytes under LZ4: lossless, and quicker than PNG."""

import hashlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from clearway.datasets.manifest import Shard, Split, read_manifest
from clearway.runtime import storage
from clearway.runtime.outages import is_outage
from clearway_models.errors import ClearwayError
from clearway_models.simulation.settings import IMAGES

# `photo` is the source as it was before simulation. Only its first sample in a shard has it.
PLANES = (*IMAGES, "depth", "photo")
OFTEN_REPEATED = ("clear", "depth")  # Among the draws of a photo, so they are stored once.
DEPTH_UNIT = 1 / 1000  # Depth is stored as little-endian uint16, in these.
FACTS = [
    ("source", pa.string()),
    ("draw", pa.int32()),
    ("seed", pa.int64()),
    ("height", pa.int32()),
    ("width", pa.int32()),
    ("parameters", pa.map_(pa.string(), pa.float32())),
]
SCHEMA = pa.schema(FACTS + [(name, pa.large_binary()) for name in PLANES])
REMEDY = "Run the `clearway simulate` that made the dataset again, which rebuilds only such shards"

Planes = dict[str, np.ndarray]


@dataclass(frozen=True)
class Sample:
    source: str
    draw: int
    images: Planes  # (H, W, 3) uint8, and `depth` as (H, W, 1) uint16.
    parameters: dict[str, float] = field(default_factory=dict)
    seed: int = 0


def _describe(file: str, split: Split, table: pa.Table, data: bytes | memoryview) -> Shard:
    facts = table.select(["source", "height", "width"]).to_pydict()
    return Shard(
        file=file,
        split=split,
        sources=list(dict.fromkeys(facts["source"])),
        samples=len(facts["source"]),
        pixels=int(np.dot(facts["height"], facts["width"])),
        size=len(data),
        sha256=hashlib.sha256(data).hexdigest(),
    )


def _cell(plane: np.ndarray | None) -> pa.Array:
    """An array of one value, which shares the plane's memory."""
    if plane is None:
        return pa.nulls(1, pa.large_binary())
    parts = np.array([0, plane.nbytes], np.int64), np.ascontiguousarray(plane)
    return pa.Array.from_buffers(pa.large_binary(), 1, [None, *map(pa.py_buffer, parts)])


def write_shard(uri: str, file: str, split: Split, samples: Sequence[Sample]) -> Shard:
    facts = [
        (each.source, each.draw, each.seed, *each.images["clear"].shape[:2], each.parameters)
        for each in samples
    ]
    planes = [
        pa.chunked_array([_cell(each.images.get(name)) for each in samples]) for name in PLANES
    ]
    table = pa.Table.from_arrays([*zip(*facts, strict=True), *planes], schema=SCHEMA)
    sink = pa.BufferOutputStream()
    pq.write_table(
        table,
        sink,
        compression="lz4",
        use_dictionary=list(OFTEN_REPEATED) if any(each.draw for each in samples) else False,
        dictionary_pagesize_limit=table.nbytes,
        write_statistics=False,
        write_page_checksum=True,
        write_batch_size=1,  # Pages of about one picture stay in the cache.
    )
    data = memoryview(sink.getvalue())
    storage.write_bytes(storage.join(uri, file), data)
    return _describe(file, split, table, data)


def finished_shard(uri: str, file: str, split: Split) -> Shard | None:
    """The record of a shard that an interrupted run left whole."""
    path = storage.join(uri, file)
    if not storage.exists(path):
        return None
    data = storage.read_bytes(path)
    try:
        table = pq.ParquetFile(pa.BufferReader(data), page_checksum_verification=True).read()
    except (pa.ArrowException, OSError):
        return None
    return _describe(file, split, table, data)


def shards_intact(uri: str, shards: Sequence[Shard]) -> bool:
    """Reads every byte, so it finds damage that leaves a shard's size as it was."""

    def intact(shard: Shard) -> bool:
        data = storage.read_bytes(storage.join(uri, shard.file))
        return hashlib.sha256(data).hexdigest() == shard.sha256

    with ThreadPoolExecutor(8) as pool:
        return all(pool.map(intact, shards))


def check_shards(uri: str, shards: Sequence[Shard]) -> None:
    """Name a missing or truncated shard now, not hours into a run."""
    sizes = storage.list_files(uri)
    for shard in shards:
        if (size := sizes.get(shard.file)) != shard.size:
            state = "missing" if size is None else f"truncated: {size} of {shard.size} bytes"
            raise ClearwayError(f"{storage.join(uri, shard.file)}: this shard is {state}. {REMEDY}")


@storage.patient
def read_shard(uri: str, shard: Shard, images: Sequence[str] = PLANES) -> list[Sample]:
    """Only the columns of `images` are fetched."""
    path = storage.join(uri, shard.file)
    system, inner = storage.filesystem(path)
    with storage.naming(path), system.open(inner, "rb", cache_type="none") as file:
        try:
            parquet = pq.ParquetFile(file, page_checksum_verification=True)
            table = parquet.read([*(name for name, _ in FACTS), *images], use_threads=False)
        except (pa.ArrowException, OSError) as error:
            if is_outage(error):
                raise
            raise ClearwayError(f"{path}: this shard is damaged ({error}). {REMEDY}") from error

    def plane(row: dict, name: str) -> np.ndarray:
        values = np.frombuffer(row[name], "<u2" if name == "depth" else np.uint8)
        return values.reshape(row["height"], row["width"], -1)

    return [
        Sample(
            row["source"],
            row["draw"],
            {name: plane(row, name) for name in images if row[name] is not None},
            dict(row["parameters"]),
            row["seed"],
        )
        for row in table.to_pylist()
    ]


def read_samples(uri: str, split: str, images: Sequence[str] = IMAGES) -> Iterator[Sample]:
    for shard in read_manifest(uri).of_split(split):
        yield from read_shard(uri, shard, images)
