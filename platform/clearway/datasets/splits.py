"""Holds out whole photos or scenes, so that nothing validated on was trained on."""

from collections import Counter
from collections.abc import Sequence
from pathlib import PurePosixPath

from clearway.config.schema import Data
from clearway.datasets.digests import digest


def group_of(name: str, split_by: str) -> str:
    path = PurePosixPath(name)
    if split_by == "folder":
        return str(path.parent)
    return str(path.parent / (path.stem.partition("_")[0] if split_by == "prefix" else path.stem))


def held_out(groups: Sequence[str], settings: Data) -> set[str]:
    """Of each item's group, those to validate on. One group always stays for training."""
    sizes = Counter(groups)
    chosen: set[str] = set()
    wanted = max(1, round(settings.validation_share * len(groups)))
    for group in sorted(sizes, key=lambda each: digest(settings.seed, each))[:-1]:
        if wanted <= 0:
            break
        chosen.add(group)
        wanted -= sizes[group]
    return chosen
