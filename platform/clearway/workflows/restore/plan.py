"""Decides, before anything is written, where each input goes and whether it may."""

import os
import sys
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from clearway.media.photos import FORMATS, is_photo
from clearway.media.video.source import camera, is_url, is_video, label
from clearway.runtime import local_files, storage
from clearway_models.errors import ClearwayError, suggestion

Existing = Literal["refuse", "skip", "overwrite"]


class Task(NamedTuple):
    source: str
    destination: str
    side_by_side: str | None = None
    replace: bool = False  # Else a file that appears there meanwhile is kept.
    bits: int | None = None
    scored: bool = False  # Whether to measure a photo's fog and darkness.

    @property
    def outputs(self) -> list[str]:
        return [name for name in (self.destination, self.side_by_side) if name]


@dataclass
class Plan:
    output: str
    one_file: bool
    tasks: list[Task] = field(default_factory=list)
    kept: list[Task] = field(default_factory=list)  # Their outputs exist.
    sizes: dict[str, int] = field(default_factory=dict)  # Of the outputs that exist.
    refused: list[str] = field(default_factory=list)  # A message for each.
    ignored: list[str] = field(default_factory=list)  # Neither photos nor video.

    @property
    def skipped(self) -> int:
        return len(self.kept)

    def disown(self, tasks: Collection[Task], replace: bool) -> None:
        """Keep these outputs no longer, since another model or other settings made them."""
        for task in (task for task in self.kept if task in tasks):
            if replace:
                self.tasks.append(task._replace(replace=True))
            else:
                self.refused.append(
                    f"{task.destination}: was made with another model or other settings; "
                    "pass both --skip-existing and --overwrite to replace only such outputs"
                )
        self.kept = [task for task in self.kept if task not in tasks]

    def remove_abandoned_writes(self) -> None:
        for folder in {os.path.dirname(storage.absolute(task.destination)) for task in self.tasks}:
            with suppress(ClearwayError):  # They may be another user's.
                storage.remove_partial_writes(folder, local_files.ABANDONED_SECONDS)


def is_folder(uri: str) -> bool:
    if storage.is_local(uri):
        return os.path.isdir(storage.absolute(uri))
    return not is_photo(uri) and not is_video(uri)


def is_stream(source: str) -> bool:
    """Such a source has no file name to give to its output."""
    return camera(source) is not None or (is_url(source) and is_video(source))


def sizes_present(outputs: Iterable[str], plan: Plan) -> dict[str, int]:
    """The size of each output that exists. One listing answers for a whole bucket."""
    if plan.one_file or storage.is_local(plan.output):
        files = (each for each in outputs if not storage.is_pipe(each))
        return {each: storage.size(each) for each in files if storage.exists(each)}
    names = storage.list_files(plan.output) if storage.exists(plan.output) else {}
    return {storage.join(plan.output, name): size for name, size in names.items()}


def names_one_file(inputs: Sequence[str], output: str) -> bool:
    """Whether `output` is a file rather than a folder. What cannot be either is refused."""
    if is_url(output):
        cause = "the output must be a file, a folder, a bucket, or an RTSP or RTMP address"
        raise ClearwayError(f"{label(output)}: {cause}")
    alone = len(inputs) == 1 and not is_folder(inputs[0])
    if storage.is_pipe(output):
        if not alone:
            raise ClearwayError(f"{output}: a pipe takes one photo or video, not many or a folder")
        if output == storage.STDOUT and sys.stdout.isatty():
            raise ClearwayError("-o -: standard output is a terminal; redirect it or pipe it on")
        return True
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


def found_in(inputs: Sequence[str], unreadable: list[str]) -> Iterator[tuple[str, str, bool]]:
    """Each file, its name within an output folder, and whether the user named it."""
    for source in dict.fromkeys(inputs):
        own_name = os.path.basename(storage.absolute(storage.without_query(source)))
        if is_folder(source):
            prefix = f"{own_name}/" if len(inputs) > 1 else ""
            for name in storage.list_files(source, unreadable):
                yield storage.join(source, name), prefix + name, False
        else:
            yield source, own_name, True


def with_writable_videos(tasks: Sequence[Task]) -> Iterator[Task]:
    """A recording in a format that is only read becomes `NAME.mp4`, or else `NAME.SUFFIX.mp4`."""

    def writable(task: Task) -> str:
        if is_video(task.source):
            from clearway.media.video.writer import output_format

            try:
                output_format(task.destination)
            except ClearwayError:
                return f"{os.path.splitext(task.destination)[0]}.mp4"
        return task.destination

    names = [*map(writable, tasks)]
    wanted = Counter(name.lower() for name in names)
    for task, name in zip(tasks, names, strict=True):
        shared = name != task.destination and wanted[name.lower()] > 1
        yield task._replace(destination=f"{task.destination}.mp4" if shared else name)


def is_inside(uri: str, folder: str) -> bool:
    separator = os.sep if storage.is_local(folder) else "/"
    return storage.absolute(uri).startswith(storage.absolute(folder).rstrip(separator) + separator)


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
                both = f"{storage.label(other)} and {storage.label(task.source)}"
                raise ClearwayError(f"{output}: both {both} would be saved here")


def plan_restore(
    inputs: Sequence[str],
    output: str,
    existing: Existing = "refuse",
    side_by_side: bool = False,
    bits: int | None = None,
    scored: bool = False,
) -> Plan:
    # A web address is asked once only: each request may take a snapshot, or use up a link.
    unasked = len(inputs) > 1 or is_stream(inputs[0]) or storage.is_web(inputs[0])
    if not unasked and not storage.exists(inputs[0]):
        raise ClearwayError(f"{inputs[0]}: no such file or folder")
    plan = Plan(output, names_one_file(inputs, output))
    if side_by_side and storage.is_pipe(output):
        raise ClearwayError(f"{output}: --side-by-side makes two files, and a pipe takes one")
    if side_by_side and any(is_stream(each) and not storage.is_web(each) for each in inputs):
        raise ClearwayError("--side-by-side takes clips; `clearway serve` compares a live camera")
    nested = any(is_inside(output, each) for each in inputs)
    nested &= storage.identity(output) not in map(storage.identity, inputs)
    tasks, protected, replace = [], [], existing == "overwrite"
    for source, name, named in found_in(inputs, plan.refused):
        destination = output if plan.one_file else storage.join(output, name)
        if nested and not named and is_inside(source, output):
            # Probably an earlier run's result, but it may be an original.
            protected += [source] if replace else []
        elif named or is_photo(source) or is_video(source):
            tasks.append(Task(source, destination, None, replace, bits, scored))
        else:
            plan.ignored.append(source)
    if not tasks:
        raise ClearwayError(
            "; ".join(plan.refused or [f"{', '.join(inputs)}: holds no photos or video"])
        )
    tasks = tasks if plan.one_file else [*with_writable_videos(tasks)]
    if side_by_side:
        tasks = [task._replace(side_by_side=side_by_side_name(task.destination)) for task in tasks]
    if output != storage.STDOUT:
        check_safe(tasks, [*protected, *(task.source for task in tasks)])

    plan.sizes = sizes_present((name for task in tasks for name in task.outputs), plan)
    for task in tasks:
        present = [] if replace else [name for name in task.outputs if name in plan.sizes]
        if present and existing == "refuse":
            plan.refused.append(f"{present[0]}: exists; pass --overwrite or --skip-existing")
        elif task.destination in present:
            plan.kept.append(task)
        else:
            plan.tasks.append(task._replace(side_by_side=None) if present else task)
    return plan
