"""Folders of hazy photos and their clear counterparts, matched as public sets name them."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

import numpy as np

from clearway.media.photos import photos_among, read_rgb
from clearway.runtime import storage
from clearway_models.errors import ClearwayError

HAZY_FOLDERS = ("hazy", "haze", "foggy", "fog", "input", "low", "lq")
CLEAR_FOLDERS = (
    "clear",
    "gt",
    "clean",
    "groundtruth",
    "target",
    "reference",
    "high",
    "hq",
    "normal",
)
# Words that say which side of a pair a file is, and nothing about which pair.
ROLE_WORDS = {*HAZY_FOLDERS, *CLEAR_FOLDERS, "nthazy", "rgb", "image"}
# Such a word joined to a number, as in low00690 and 12GT.
_ROLES = "|".join(sorted(ROLE_WORDS))
JOINED_ROLE = re.compile(rf"^(?:{_ROLES})(?=\d)|(?<=\d)(?:{_ROLES})$")

Words = tuple[str, ...]


@dataclass(frozen=True)
class Pair:
    name: str
    hazy: str
    clear: str
    scene: str  # The same for pairs that share a clear photo.


def find_pairs(uri: str) -> list[Pair]:
    """Every pair under `uri`, by name. A photo without exactly one partner is an error."""
    root = storage.absolute(uri)
    files = storage.list_files(root)
    hazy_folder, clear_folder = _sides(root, files)
    hazy_names, clear_names = (
        _photos_in(root, each, files) for each in (hazy_folder, clear_folder)
    )
    index = _ClearIndex(clear_names)
    partners = {name: index.candidates(name) for name in hazy_names}

    faults = [
        f"{hazy_folder}/{name} is ambiguous: it matches {' and '.join(found)}"
        if found
        else f"{hazy_folder}/{name} has no match in {clear_folder}/"
        for name, found in partners.items()
        if len(found) != 1
    ]
    unused = set(clear_names).difference(*partners.values())
    faults += [f"{clear_folder}/{name} has no match in {hazy_folder}/" for name in sorted(unused)]
    if faults:
        raise ClearwayError("\n  ".join([f"{root}: cannot pair every photo", *faults]))
    return [
        Pair(
            name=name,
            hazy=storage.join(root, hazy_folder, name),
            clear=storage.join(root, clear_folder, clear),
            scene=clear,
        )
        for name, (clear,) in partners.items()
    ]


def read_pair(pair: Pair, crop_truth: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """The hazy and the clear photo, which must be the same size."""
    hazy, clear = read_rgb(pair.hazy), read_rgb(pair.clear)
    if hazy.shape == clear.shape:
        return hazy, clear
    (height, width), extra = hazy.shape[:2], np.subtract(clear.shape, hazy.shape)[:2]
    # An odd difference has no centre, and a guess would misalign the pair by half a pixel.
    bordered = extra.min() >= 0 and not (extra % 2).any()
    if bordered and crop_truth:
        top, left = extra // 2
        return hazy, np.ascontiguousarray(clear[top : top + height, left : left + width])
    remedy = ". If the clear one has an extra border, score with --crop-truth" if bordered else ""
    raise ClearwayError(
        f"{pair.hazy} is {width}x{height} but {pair.clear} is {clear.shape[1]}x{clear.shape[0]}: "
        f"the photos of a pair must be the same size{remedy}"
    )


def _sides(root: str, files: Collection[str]) -> tuple[str, str]:
    """The hazy folder and the clear one."""
    folders = sorted({name.split("/")[0] for name in files if "/" in name})

    def named(known: Sequence[str]) -> list[str]:
        return [name for name in folders if "".join(_words(name)).removesuffix("images") in known]

    def marked(known: Sequence[str]) -> list[str]:
        return [name for name in folders if set(_words(name)) & set(known)]

    hazy = _only(root, named(HAZY_FOLDERS) or marked(HAZY_FOLDERS), HAZY_FOLDERS)
    # Foggy Cityscapes marks only the hazy side: leftImg8bit_foggy beside leftImg8bit.
    unmarked = [name for name in folders if _words(name) == _without_roles(_words(hazy))]
    clear = named(CLEAR_FOLDERS) or unmarked or [n for n in marked(CLEAR_FOLDERS) if n != hazy]
    return hazy, _only(root, clear, CLEAR_FOLDERS)


def _only(root: str, found: Sequence[str], known: Sequence[str]) -> str:
    if not found:
        raise ClearwayError(
            f"{root}: no {known[0]}/ folder with photos in it (it may also be named "
            f"{', '.join(known[1:])})"
        )
    if len(found) > 1:
        raise ClearwayError(
            f"{root}: ambiguous: {' and '.join(found)} could be the {known[0]} side"
        )
    return found[0]


def _photos_in(root: str, folder: str, files: Collection[str]) -> list[str]:
    names = [name.removeprefix(f"{folder}/") for name in files if name.startswith(f"{folder}/")]
    return photos_among(storage.join(root, folder), names)


def _words(text: str) -> Words:
    # macOS spells accents in file names differently from other systems.
    return tuple(re.findall(r"[^\s_-]+", unicodedata.normalize("NFC", text).casefold()))


def _without_roles(words: Words) -> Words:
    bare = (JOINED_ROLE.sub("", word) for word in words)
    return tuple(word for word in bare if word not in ROLE_WORDS)


class _ClearIndex:
    def __init__(self, names: Sequence[str]) -> None:
        self.exact: dict[tuple[PurePosixPath, Words], list[str]] = defaultdict(list)
        self.loose: dict[tuple[PurePosixPath, Words], list[str]] = defaultdict(list)
        for name in names:
            path = PurePosixPath(name)
            self.exact[path.parent, _words(path.stem)].append(name)
            self.loose[path.parent, _without_roles(_words(path.stem))].append(name)

    def candidates(self, hazy: str) -> list[str]:
        """The same name, else the longest leading words; in the same subfolder, else above it."""
        path = PurePosixPath(hazy)
        words = _words(path.stem)
        bare = _without_roles(words)
        starts = [bare[:length] for length in range(len(bare), 0, -1)] or [bare]
        for folder in path.parents:
            if found := self.exact.get((folder, words)):
                return found
            for start in starts:
                if found := self.loose.get((folder, start)):
                    return found
        return []
