"""Finds each photo's labels in a folder of VOC or YOLO files, or in a COCO file."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Mapping
from itertools import product
from pathlib import PurePosixPath

from clearway.evaluation.detection import label_formats
from clearway.evaluation.detection.boxes import Box
from clearway.evaluation.detection.label_formats import Labels, Size, is_yaml_with
from clearway.runtime import storage
from clearway.runtime.progress import console
from clearway_models.errors import ClearwayError, some

CLASS_FILES = ("classes.txt", "data.yaml", "data.yml", "dataset.yaml", "obj.names", "classes.names")
OTHER_CLASS_FILES = ("labels.txt", "_darknet.labels")  # As makesense.ai and Roboflow export them.


def read_labels(uri: str, sizes: Mapping[str, Size]) -> dict[str, list[Box]]:
    """The boxes of each photo in `sizes`, which maps a photo's name to its width and height."""
    root = storage.absolute(uri)
    labels = (
        _read_coco(root, sizes) if root.lower().endswith(".json") else _read_folder(root, sizes)
    )
    for photo, entry in labels.items():
        if all(entry.size) and entry.size != sizes[photo]:
            stated, actual = (f"{w:g}x{h:g}" for w, h in (entry.size, sizes[photo]))
            raise ClearwayError(
                f"{entry.source}: made for a photo of {stated}, but {photo} is {actual} (upright)"
            )
    return {photo: labels[photo].boxes if photo in labels else [] for photo in sizes}


def _read_folder(root: str, sizes: Mapping[str, Size]) -> dict[str, Labels]:
    files = [name for name in storage.list_files(root) if name not in CLASS_FILES]
    voc, coco, yolo = (
        [name for name in files if name.lower().endswith(suffix)]
        for suffix in (".xml", ".json", ".txt")
    )
    # A README.txt or a notes.json beside per-photo labels does not make the format ambiguous.
    stems = {PurePosixPath(_key(photo)).name for photo in sizes}
    has_voc, has_yolo = (
        any(PurePosixPath(_key(name)).name in stems for name in names) for names in (voc, yolo)
    )
    if has_voc and has_yolo:
        raise ClearwayError(f"{root}: ambiguous: it holds both VOC (.xml) and YOLO (.txt) labels")
    if has_voc:
        matched = _match(root, sizes, voc)
        return {
            photo: label_formats.read_voc(storage.join(root, n)) for photo, n in matched.items()
        }
    if has_yolo:
        class_file = _class_file(root)
        classes = label_formats.read_yolo_classes(class_file)
        poses = is_yaml_with(class_file, "kpt_shape")
        yolo = [name for name in yolo if storage.join(root, name) != class_file]
        return {
            photo: label_formats.read_yolo(storage.join(root, name), classes, sizes[photo], poses)
            for photo, name in _match(root, sizes, yolo, unlabelled_is_empty=True).items()
        }
    if len(coco) > 1:
        raise ClearwayError(f"{root}: ambiguous: give one COCO file of {some(coco)}")
    if not coco:
        raise ClearwayError(
            f"{root}: no .xml (VOC) or .txt (YOLO) named after a photo, and no .json (COCO)"
        )
    return _read_coco(storage.join(root, coco[0]), sizes)


def _read_coco(uri: str, photos: Collection[str]) -> dict[str, Labels]:
    entries = label_formats.read_coco(uri)
    by_name = dict(entries)
    matched = _match(uri, photos, [name for name, _ in entries])
    return {photo: by_name[name] for photo, name in matched.items()}


def _class_file(root: str) -> str:
    # Ultralytics keeps data.yaml two folders above labels/val.
    folders = [root.rsplit("/", levels)[0] for levels in range(3)]
    for folder, name in product(folders, CLASS_FILES):
        if storage.exists(storage.join(folder, name)):
            return storage.join(folder, name)
    for folder in folders:
        if len(found := _other_class_files(folder)) > 1:
            raise ClearwayError(
                f"{root}: ambiguous: {some(found)} all name classes; add a classes.txt to decide"
            )
        if found:
            return found[0]
    raise ClearwayError(
        f"{root}: YOLO labels only number their classes; add a classes.txt with one name a line"
    )


def _other_class_files(folder: str) -> list[str]:
    with storage.naming(folder):
        system, path = storage.filesystem(f"{folder}/")
        names = sorted(PurePosixPath(each).name for each in system.ls(path, detail=False))
    return [
        storage.join(folder, name)
        for name in names
        if not name.startswith(".")
        and (
            name in OTHER_CLASS_FILES
            or name.endswith(".names")
            or is_yaml_with(storage.join(folder, name), "names")
        )
    ]


def _match(
    source: str, photos: Collection[str], names: Collection[str], unlabelled_is_empty: bool = False
) -> dict[str, str]:
    """For each photo, the name with the same path but for its suffix, else the same stem."""
    by_path, by_stem = defaultdict(list), defaultdict(list)
    for name in names:
        by_path[_key(name)].append(name)
        by_stem[PurePosixPath(_key(name)).name].append(name)
    exact = {name for photo in photos for name in by_path[_key(photo)]}
    owners: dict[str, str] = {}
    for photo in photos:
        loose = [name for name in by_stem[PurePosixPath(_key(photo)).name] if name not in exact]
        found = [name for name in by_path[_key(photo)] if name == photo] or by_path[_key(photo)]
        found = found or loose
        if len(found) > 1:
            raise ClearwayError(f"{source}: ambiguous: {photo} matches {some(found)}")
        if found and owners.setdefault(found[0], photo) != photo:
            raise ClearwayError(
                f"{source}: ambiguous: {found[0]} matches {owners[found[0]]} and {photo}"
            )
    matched = {photo: name for name, photo in owners.items()}
    if missing := [photo for photo in photos if photo not in matched]:
        if not unlabelled_is_empty:
            raise ClearwayError(f"{source}: no labels for {some(missing)}")
        console.print(f"No label file, so taken to show no objects: {some(missing)}")
    if spare := [name for name in names if name not in owners]:
        console.print(f"Labels without a photo, left out: {some(spare)}")
    return matched


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold().rsplit(".", 1)[0]
