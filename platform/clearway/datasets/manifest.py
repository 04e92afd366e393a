"""A dataset's manifest. It is written last: without it there is no dataset."""

from typing import Literal

from pydantic import BaseModel

from clearway.config.schema import Data
from clearway.runtime import storage
from clearway.runtime.records import digest, read_record
from clearway_models.errors import ClearwayError
from clearway_models.simulation.settings import Synthesis

FORMAT_VERSION = 2
MANIFEST = "manifest.json"
RECORDINGS = "recordings.json"  # Beside it, if `adapt` made the dataset: the footage in it.
Split = Literal["train", "validation"]


class DepthSource(BaseModel, frozen=True):
    source: Literal["prior", "maps", "model"] = "prior"
    kind: str | None = None
    model: str | None = None
    marks: bool = False  # Whether captions, bars and masks were looked for.


class Origin(BaseModel, frozen=True):
    """All that decides a dataset's samples."""

    data: Data = Data()
    depth: DepthSource = DepthSource()
    synthesis: Synthesis = Synthesis()
    photos: str = ""  # A hash of the names and contents of the photos and depth maps.


class Shard(BaseModel, frozen=True):
    file: str
    split: Split
    sources: list[str]
    samples: int
    pixels: int  # Of one image of each sample.
    size: int
    sha256: str


class Manifest(BaseModel, frozen=True):
    format: Literal["dataset"] = "dataset"
    version: int = FORMAT_VERSION
    origin: Origin = Origin()
    shards: list[Shard]

    def of_split(self, split: str) -> list[Shard]:
        return [shard for shard in self.shards if shard.split == split]

    def samples(self, split: str | None = None) -> int:
        return sum(shard.samples for shard in (self.of_split(split) if split else self.shards))

    @property
    def fingerprint(self) -> str:
        return digest([(shard.split, shard.sha256) for shard in self.shards])[:16]


def has_manifest(uri: str) -> bool:
    return storage.exists(storage.join(uri, MANIFEST))


def read_manifest(uri: str) -> Manifest:
    if not has_manifest(uri):
        raise ClearwayError(f"{uri}: no {MANIFEST}, so it is not a finished dataset")
    return read_record(storage.join(uri, MANIFEST), Manifest, "dataset", FORMAT_VERSION)


def commit_manifest(uri: str, manifest: Manifest) -> None:
    storage.write_bytes(storage.join(uri, MANIFEST), manifest.model_dump_json(indent=1).encode())
