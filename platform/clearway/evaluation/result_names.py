"""Which file in another tool's folder is the result for which photo.

A tool names all its files one way: a name of the photo, with the same words before and after it.
So the folder is matched by the pattern that explains most photos, and not file by file.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from pathlib import PurePosixPath
from typing import NamedTuple

from clearway.datasets.pairs import ROLE_WORDS

Words = tuple[str, ...]
Pattern = tuple[Words, Words]  # What stands before and after the photo's name.


class Match(NamedTuple):
    photo: str
    file: str
    pattern: Pattern
    is_alias: bool


class Matching(NamedTuple):
    files: dict[str, str]  # By photo.
    irregular: set[str]  # The photos whose file is not named as the others are.
    faults: list[str]


def match_results(photos: Mapping[str, str], files: Sequence[str]) -> Matching:
    """`photos` has, by the name of each input, that of its clear photo, or else its own."""
    index = _Names(photos)
    matches = [match for file in files for match in index.matches(file)]
    patterns: dict[Pattern, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for match in sorted(matches, key=lambda m: (m.is_alias, sum(map(len, m.pattern)))):
        patterns[match.pattern][match.photo].add(match.file)
    found = max(patterns.values(), key=len, default={})
    taken = {file for each in found.values() for file in each}

    # Were it only a few short, a second set could be the results, and the first the inputs' copies.
    for other in patterns.values():
        rivals = {photo: each - taken for photo, each in other.items() if each - taken}
        if 2 * len(rivals) > len(photos) and (both := rivals.keys() & found.keys()):
            return Matching(
                {}, set(), [_ambiguous(min(both), found[min(both)] | rivals[min(both)])]
            )

    others = defaultdict(set)
    for match in matches:
        if match.photo not in found and match.file not in taken:
            others[match.photo].add(match.file)
    every, clashes, faults = {**found, **others}, index.clashes(files), []
    for photo in photos:
        if photo not in every:
            faults.append(f"{photo} has no result{clashes.get(photo, '')}")
        elif len(every[photo]) > 1:
            faults.append(_ambiguous(photo, every[photo]))
    chosen = {photo: min(every[photo]) for photo in photos if photo in every}
    owners: dict[str, str] = {}
    for photo, file in chosen.items():
        if owners.setdefault(file, photo) != photo:
            faults.append(f"{file} is ambiguous: it matches {owners[file]} and {photo}")
    return Matching(chosen, set(others), faults)


def _ambiguous(photo: str, files: set[str]) -> str:
    return (
        f"{photo} is ambiguous: it matches {' and '.join(sorted(files))}; name a subfolder, or "
        "choose with a pattern such as 'DIR/*_out.png'"
    )


def _words(text: str) -> Words:
    """Runs of digits, and runs of anything else between separators."""
    return tuple(re.findall(r"\d+|[^\d\s_./-]+", unicodedata.normalize("NFC", text).casefold()))


def _stem(name: str) -> Words:
    return _words(PurePosixPath(name).stem)


def _without(words: Words, part: Words) -> Words | None:
    """None if `part` is not among them."""
    for start in reversed(range(len(words) - len(part) + 1)):
        if words[start : start + len(part)] == part:
            return words[:start] + words[start + len(part) :]
    return None


class _Names:
    """The photos, by their own names and by those that test scripts give their results."""

    def __init__(self, photos: Mapping[str, str]) -> None:
        self.folders = {photo: _words(str(PurePosixPath(photo).parent)) for photo in photos}
        self.own: dict[Words, list[str]] = defaultdict(list)
        self.aliases: dict[Words, list[str]] = defaultdict(list)
        for photo, clear in photos.items():
            self.own[_stem(photo)].append(photo)
            stem = PurePosixPath(photo).stem
            cut = [_words(stem.partition(mark)[0]) for mark in "._"]
            names = [_stem(photo), _stem(clear)]
            bare = [tuple(word for word in name if word not in ROLE_WORDS) for name in names]
            for alias in {*cut, *names, *bare} - {_stem(photo)}:
                self.aliases[alias].append(photo)

    def matches(self, file: str) -> Iterator[Match]:
        path = PurePosixPath(file)
        words = _words(str(path.parent / path.stem))
        for start, end in combinations(range(len(words) + 1), 2):
            name, head, tail = words[start:end], words[:start], words[end:]
            is_alias = name not in self.own
            if is_alias and tail and tail[0].isdigit():
                continue  # As 0007_0.8 is for another haze over the clear photo 0007.
            named = (self.aliases if is_alias else self.own).get(name, [])
            if photo := self._only(named, head, path.suffix):
                rest = _without(head, self.folders[photo])
                yield Match(photo, file, (head if rest is None else rest, tail), is_alias)

    def _only(self, photos: list[str], head: Words, suffix: str) -> str | None:
        """Namesakes are told apart by their subfolders, and then by their suffixes."""
        if len(photos) > 1:
            photos = [each for each in photos if _without(head, self.folders[each]) is not None]
            deepest = max((len(self.folders[each]) for each in photos), default=0)
            photos = [each for each in photos if len(self.folders[each]) == deepest]
        if len(photos) > 1 and len(set(map(_stem, photos))) == 1:
            photos = [each for each in photos if each.lower().endswith(suffix.lower())]
        return photos[0] if len(photos) == 1 else None

    def clashes(self, files: Sequence[str]) -> dict[str, str]:
        """By photo, why a file that bears one of its names is not taken for it."""
        causes = {}
        for name, file in {_stem(file): file for file in files}.items():
            photos = self.own.get(name) or self.aliases.get(name, [])
            for photo, other in zip(photos, photos[1:] + photos[:1], strict=True):
                if other != photo:
                    causes[photo] = f" of its own: {file} could be for {other} too"
        return causes
