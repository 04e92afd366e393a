"""Decides, before anything is written, where each input goes and whether it may."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from clearway import storage
from clearway.media.photos import FORMATS, is_photo
from clearway.media.video_source import camera, is_url, label
from clearway.restoration.video_job import is_video
from clearway_models.errors import ClearwayError, suggestion

Existing = Literal["refuse", "skip", "overwrite"]


class Task(NamedTuple):
    source: str
    destination: str
    side_by_side: str | None = None

    @property
    def outputs(self) -> list[str]:
        return [name for name in (self.destination, self.side_by_side) if name]


@dataclass
class Plan:
    tasks: list[Task] = field(default_factory=list)
    skipped: int = 0  # Their outputs exist.
    refused: list[str] = field(default_factory=list)  # A message for each.
    ignored: list[str] = field(default_factory=list)  # Neither photos nor video.


def is_folder(uri: str) -> bool:
    if storage.is_local(uri):
        return os.path.isdir(storage.absolute(uri))
    return not is_photo(uri) and not is_video(uri)


def is_stream(source: str) -> bool:
    """Such a source has no file name to give to its output."""
    return camera(source) is not None or (is_url(source) and is_video(source))


def presence(output: str, is_file: bool) -> Callable[[str], bool]:
    """A test of whether an output exists. One listing answers for a whole bucket."""
    if is_file or storage.is_local(output):
        return storage.exists
    names = storage.list_files(output) if storage.exists(output) else {}
    return {storage.join(output, name) for name in names}.__contains__


def names_one_file(inputs: Sequence[str], output: str) -> bool:
    """Whether `output` is a file rather than a folder. What cannot be either is refused."""
    if is_url(output):
        raise ClearwayError(f"{label(output)}: the output must be a file, a folder or a bucket")
    alone = len(inputs) == 1 and not is_folder(inputs[0])
    suffix = os.path.splitext(output)[1]
    into_folder = output.endswith("/") or (storage.is_local(output) and is_folder(output))
    for source in filter(is_stream, inputs):
        if into_folder or not (alone and suffix):
            raise ClearwayError(f"{label(source)}: restore it alone, into a file such as out.mp4")
    if into_folder:
        return False
    if not alone and (is_photo(output) or (storage.is_local(output) and storage.exists(output))):
        raise ClearwayError(f"{output}: the output of a folder or of many inputs must be a folder")
    if alone and suffix and not is_photo(output) and not is_video(inputs[0]):
        hint = suggestion(suffix, (each.suffixes[0] for each in FORMATS.values()))
        raise ClearwayError(f"{output}: photos cannot be written as '{suffix}'; {hint}")
    return alone and bool(suffix)


def found_in(inputs: Sequence[str]) -> Iterator[tuple[str, str, bool]]:
    """Each file, its name within an output folder, and whether the user named it."""
    for source in dict.fromkeys(inputs):
        own_name = os.path.basename(storage.absolute(source))
        if is_folder(source):
            prefix = f"{own_name}/" if len(inputs) > 1 else ""
            for name in storage.list_files(source):
                yield storage.join(source, name), prefix + name, False
        else:
            yield source, own_name, True


def side_by_side_name(destination: str) -> str:
    stem, suffix = os.path.splitext(destination)
    return f"{stem}.side-by-side{suffix}"


def check_safe(tasks: Sequence[Task], protected: Sequence[str]) -> None:
    inputs = {storage.identity(source): source for source in protected}
    writers: dict[str, str] = {}
    for task in tasks:
        for output in task.outputs:
            if source := inputs.get(storage.identity(output)):
                raise ClearwayError(f"{output}: would overwrite the input {source}; change -o")
            if (other := writers.setdefault(output, task.source)) != task.source:
                raise ClearwayError(f"{output}: both {other} and {task.source} would be saved here")


def plan_restore(
    inputs: Sequence[str], output: str, existing: Existing = "refuse", side_by_side: bool = False
) -> Plan:
    if len(inputs) == 1 and not is_stream(inputs[0]) and not storage.exists(inputs[0]):
        raise ClearwayError(f"{inputs[0]}: no such file or folder")
    one_file = names_one_file(inputs, output)
    within_output = storage.absolute(output).rstrip("/") + "/"
    nested = any(within_output.startswith(storage.absolute(each) + "/") for each in inputs)
    nested &= storage.identity(output) not in map(storage.identity, inputs)
    plan, tasks, protected = Plan(), [], []
    for source, name, named in found_in(inputs):
        destination = output if one_file else storage.join(output, name)
        if nested and not named and storage.absolute(source).startswith(within_output):
            # Probably an earlier run's result, but it may be an original.
            protected += [source] if existing == "overwrite" else []
        elif is_video(source):
            tasks.append(Task(source, destination))
        elif named or is_photo(source):
            beside = side_by_side_name(destination) if side_by_side else None
            tasks.append(Task(source, destination, beside))
        else:
            plan.ignored.append(source)
    if not tasks:
        raise ClearwayError(f"{', '.join(inputs)}: holds no photos or video")
    check_safe(tasks, [*protected, *(task.source for task in tasks)])

    exists = presence(output, one_file)
    for task in tasks:
        present = [] if existing == "overwrite" else [*filter(exists, task.outputs)]
        if present and existing == "refuse":
            plan.refused.append(f"{present[0]}: exists; pass --overwrite or --skip-existing")
        elif task.destination in present:
            plan.skipped += 1
        else:
            plan.tasks.append(task._replace(side_by_side=None) if present else task)
    return plan
