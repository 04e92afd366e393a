"""Folders of other tools' results, as rows that are scored and shown like any model's."""

import re
import weakref
from collections.abc import Iterator, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial

import numpy as np

from clearway.datasets.likeness import found_among, picture_digest
from clearway.evaluation.cases import Case, CaseSet, Pictures
from clearway.evaluation.result_names import match_results
from clearway.evaluation.scoring import Models
from clearway.media.photos import photos_among, read_photo
from clearway.media.photos.bit_depth import with_known_depth
from clearway.media.photos.photo import Unsupported
from clearway.restoration.pixels import check_array
from clearway.runtime import storage
from clearway.runtime.progress import console, progress_bar
from clearway_models.errors import ClearwayError, some

UNRELATED = 90  # Bits in which the digests of two different views mostly differ.
FAULTS_SHOWN = 20


def open_results(folders: Mapping[str, str], data: CaseSet) -> tuple[CaseSet, Models]:
    """A row for each folder, and the cases whose inputs those rows know.

    Every file is matched and read here, so that no fault waits behind an hour of scoring.
    """
    photos = {case.name: case.scene for case in data.cases()}
    results = {row: _Folder(row, uri, photos) for row, uri in folders.items()}
    _check(list(results.values()), data)
    # A row is handed only the input, and equal pixels under two names may have two results.
    names: dict[int, str] = {}

    def read(case: Case) -> Pictures:
        pictures = case.read()
        names[id(pictures.input)] = case.name
        weakref.finalize(pictures.input, names.pop, id(pictures.input), None)
        return pictures

    def cases() -> Iterator[Case]:
        return (replace(case, read=partial(read, case)) for case in data.cases())

    def result(folder: _Folder, picture: np.ndarray) -> np.ndarray:
        return folder.read(names[id(picture)])

    rows = {row: partial(result, folder) for row, folder in results.items()}
    return replace(data, cases=cases), rows


class _Folder:
    def __init__(self, row: str, uri: str, photos: Mapping[str, str]) -> None:
        self.title = f"--results {row}={storage.label(uri)}"
        self.root, files = _listed(uri)
        self.matching = match_results(photos, files)
        extra = sorted(set(files) - set(self.matching.files.values()))
        if faults := self.matching.faults:
            self.refuse(faults, f"Unmatched: {some(extra, 3)}" if extra else "")
        if extra:
            console.print(f"{self.title}: for no photo, so left out: {some(extra)}")

    def refuse(self, faults: list[str], note: str = "") -> None:
        more = [f"and {len(faults) - FAULTS_SHOWN} more"] if len(faults) > FAULTS_SHOWN else []
        lines = [f"{self.title}: cannot score every photo", *faults[:FAULTS_SHOWN], *more, note]
        raise ClearwayError("\n  ".join(filter(None, lines)))

    def read(self, photo: str) -> np.ndarray:
        uri = storage.join(self.root, self.matching.files[photo])
        result = read_photo(uri)
        try:
            check_array(result.pixels)
            return with_known_depth(result, None).rgb()
        except ClearwayError as error:
            raise ClearwayError(f"{storage.label(uri)}: {error}") from error
        except Unsupported as error:
            raise ClearwayError(
                f"{storage.label(uri)}: its 16-bit values reach only {result.colour.max()}, so "
                "white is unknown; save it with white at 65535, or in 8 bits"
            ) from error


def _listed(uri: str) -> tuple[str, list[str]]:
    """The folder and its photos. From its first part with a `*`, the URI is a pattern."""
    parts = re.fullmatch(r"([^*]*/)?([^/*]*\*.*)", uri)
    root, pattern = (parts[1] or ".", parts[2].rstrip("/")) if parts else (uri, "*")
    root = storage.absolute(root)
    patterns = [pattern.replace("[", "[[]") + below for below in ("", "/*")]
    names = [n for n in storage.list_files(root) if any(fnmatchcase(n, p) for p in patterns)]
    return root, photos_among(storage.label(uri), names)


def _check(folders: list[_Folder], data: CaseSet) -> None:
    faults: dict[_Folder, list[str]] = {folder: [] for folder in folders}
    strangers: dict[_Folder, dict[str, str]] = {folder: {} for folder in folders}
    every_digest = []
    with progress_bar("Checking the results", data.count) as report:
        for done, case in enumerate(data.cases(), 1):
            pictures = case.read()
            own = [picture_digest(p) for p in (pictures.input, pictures.truth) if p is not None]
            every_digest += own
            for folder in folders:
                try:
                    result = folder.read(case.name)
                except ClearwayError as error:
                    faults[folder].append(str(error))
                    continue
                if fault := _misfit(result, pictures.input, own):
                    faults[folder].append(f"{folder.matching.files[case.name]} {fault}")
                elif _is_unrelated(digest := picture_digest(result), own):
                    strangers[folder][case.name] = digest
            report(done)
    for folder in folders:
        if found := faults[folder] or _mistaken(folder, strangers[folder], every_digest):
            folder.refuse(found)


def _is_unrelated(digest: str, own: list[str]) -> bool:
    return all((int(digest, 16) ^ int(each, 16)).bit_count() > UNRELATED for each in own)


def _misfit(result: np.ndarray, picture: np.ndarray, own: list[str]) -> str | None:
    turned = "is turned against its photo; the tool may have ignored the EXIF orientation"
    if result.shape != picture.shape:
        if result.shape[1::-1] == picture.shape[:2]:
            return turned
        sizes = [f"{each.shape[1]}x{each.shape[0]}" for each in (result, picture)]
        return (
            f"is {sizes[0]} but its photo is {sizes[1]}, and it could have been resized, cropped "
            "or padded; give the two one size"
        )
    if _is_unrelated(picture_digest(result), own):
        turns = [picture_digest(np.rot90(result, n).copy()) for n in (1, 2, 3)]
        return turned if any(found_among(turns, own)) else None
    return None


def _mistaken(folder: _Folder, strangers: Mapping[str, str], digests: list[str]) -> list[str]:
    """A result that is unlike its photo may just be bad, so it takes a second sign to refuse it."""
    files = folder.matching.files
    copies = found_among(list(strangers.values()), digests)
    others = [photo for photo, is_copy in zip(strangers, copies, strict=True) if is_copy]
    if 2 * len(others) >= len(files) and len(set(strangers.values())) > 1:
        return [
            f"{files[photo]} shows another photo than {photo}; are the files numbered otherwise?"
            for photo in others
        ]
    return [
        f"{photo} has no result: {files[photo]} is named unlike the rest, and does not look like it"
        for photo in strangers
        if photo in folder.matching.irregular
    ]
