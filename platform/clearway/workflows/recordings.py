"""Opens a folder of recordings, for `adapt`, `evaluate` and `promote` alike."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import torch

from clearway.config.schema import Adapt
from clearway.datasets.building import Mapper
from clearway.datasets.recordings.frames import Frame, Kind, Recording, find_recordings, survey
from clearway.datasets.recordings.seen import Seen
from clearway.datasets.recordings.sorting import sort_frames, without_duplicates
from clearway.evaluation.gates import Gate
from clearway.evaluation.recordings.cases import Recordings, recording_cases
from clearway.evaluation.recordings.gates import run_checks
from clearway.evaluation.scoring import Restore
from clearway.restoration.conditions import measure_conditions
from clearway.restoration.loading import load_restorer
from clearway.runtime import storage
from clearway.runtime.progress import progress_bar
from clearway_models.errors import ClearwayError, some

if TYPE_CHECKING:
    from clearway.registry.catalog import Version


@dataclass(frozen=True)
class Reading:
    frames: list[Frame]
    corrections: dict[str, Kind]
    duplicates: int
    faults: list[str]


def read_recordings(
    uri: str, files: Sequence[Recording], given: Mapping[str, Kind], mapper: Mapper = map
) -> Reading:
    found: list[Frame] = []
    faults = []
    with progress_bar("Reading the recordings", len(files)) as report:
        surveys = mapper(partial(survey, judge=measure_conditions), files)
        for done, (own, fault) in enumerate(surveys, 1):
            found += own
            faults += [fault] if fault else []
            report(done)
    if not found:
        raise ClearwayError(f"{storage.label(uri)}: has no usable frame: {some(faults, 3)}")
    frames = without_duplicates(found)
    return Reading(frames, sort_frames(frames, given), len(found) - len(frames), faults)


def unseen_recordings(uri: str, versions: Sequence[Version]) -> Recordings:
    """The cases in the stretches that none of `versions` was adapted on."""
    seen, files = Seen(), find_recordings(uri, Adapt().frames)
    if versions:
        from clearway.registry.client import connect  # These import MLflow.
        from clearway.registry.provenance import recordings_of

        seen = Seen.together(recordings_of(connect(), each) for each in versions)
    frames = read_recordings(uri, files, seen.corrections).frames
    data = recording_cases(uri, frames, seen.unseen(frames))
    if not data.count:
        raise ClearwayError(
            f"{storage.label(uri)}: has no clear frame by day that the models have not trained on, "
            "and no fog with a clear frame of its view; add recordings of other days"
        )
    return data


def recording_gates(
    row: str, restore: Restore, data: Recordings, device: torch.device
) -> list[Gate]:
    """Faint objects are held against the shipped model, or champions could lose them slowly."""
    models = {"default": load_restorer("default", str(device)).restore, row: restore}
    return run_checks(models, data).gates(row, "default")
