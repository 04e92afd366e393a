"""Holds out whole photos or scenes, so that nothing validated on was trained on."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from pathlib import PurePosixPath

from clearway.config.schema import Data
from clearway.datasets.likeness import COPY, SAME_VIEW, file_digests, joined
from clearway.datasets.manifest import has_manifest, read_manifest
from clearway.datasets.pairs import Pair
from clearway.datasets.sources import Source
from clearway.runtime.progress import console
from clearway.runtime.records import digest


def group_of(name: str, split_by: str) -> str:
    path = PurePosixPath(name)
    if split_by == "folder":
        return str(path.parent)
    return str(path.parent / (path.stem.partition("_")[0] if split_by == "prefix" else path.stem))


def held_out(groups: Sequence[str], settings: Data, spared: Collection[str] = ()) -> set[str]:
    """Of each item's group, those to validate on. The `spared`, or else one, stay for training."""
    sizes = Counter(groups)
    chosen: set[str] = set()
    wanted = max(1, round(settings.validation_share * len(groups)))
    order = sorted(sizes, key=lambda each: digest(settings.seed, each))
    for group in [each for each in order if each not in spared] if spared else order[:-1]:
        if wanted <= 0:
            break
        chosen.add(group)
        wanted -= sizes[group]
    return chosen


def held_sources(sources: Sequence[Source], settings: Data, dataset: str) -> set[str]:
    """The names of the photos to validate on. A stored dataset keeps the split that it has."""
    photos = {source.name: source.photo for source in sources}
    if has_manifest(dataset):
        shards = read_manifest(dataset).shards
        if {name for shard in shards for name in shard.sources} == photos.keys():
            return {n for shard in shards if shard.split == "validation" for n in shard.sources}
    return _held_pictures(list(photos), photos, settings)


def held_pairs(
    pairs: Sequence[Pair], settings: Data, files: str, begun_on: str | None = None
) -> tuple[set[str], str]:
    """The scenes to validate on, and the fingerprint of the pairs under that split.

    `files` is the fingerprint of the files alone, which stands for the split by names alone.
    A run that was `begun_on` that split keeps it.
    """
    scenes = [pair.scene for pair in pairs]
    groups = held_out([group_of(scene, settings.split_by) for scene in scenes], settings)
    by_name = {scene for scene in scenes if group_of(scene, settings.split_by) in groups}
    if begun_on == files:
        return by_name, files
    held = _held_pictures(scenes, {pair.scene: pair.clear for pair in pairs}, settings)
    return held, files if held == by_name else digest(files, sorted(held))[:16]


def _held_pictures(names: Sequence[str], uris: Mapping[str, str], settings: Data) -> set[str]:
    """`names` has each item's picture, and `uris` each picture's file."""
    named = [group_of(name, settings.split_by) for name in uris]
    # Where the names say what belongs together, only copies overrule them.
    within = SAME_VIEW if settings.split_by == "photo" else COPY
    group = dict(zip(uris, joined(named, file_digests(list(uris.values())), within), strict=True))
    groups = [group[name] for name in names]
    most = [each for each, size in Counter(groups).items() if size > len(groups) / 2]
    held = held_out(groups, settings, spared=most)
    if len(set(groups)) < len(set(named)):
        _tell_once(
            f"Copies and near-identical frames stay together: {len(uris)} photos show "
            f"{len(set(groups))} different views, of which {len(held)} are held out."
        )
    return {name for name in uris if group[name] in held}


@cache
def _tell_once(news: str) -> None:
    console.print(news)
