"""Recordings as cases to score: foggy frames, each with the clear view as its truth."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from clearway.config.recipes import load_config
from clearway.datasets.recordings.examples import fogged, scene_planes
from clearway.datasets.recordings.frames import Frame, evenly, read_frames
from clearway.datasets.recordings.sorting import grouped
from clearway.datasets.recordings.views import View, aligned, learn_view, paired_views
from clearway.evaluation.cases import Case, CaseSet, Pictures
from clearway.evaluation.metrics import VIEW
from clearway.evaluation.recordings.likeness import ViewPictures, judged_pixels
from clearway_models.simulation.settings import Synthesis

SIZE = 720  # The short side at which frames are judged, at most.
MOST_FOGGY, MOST_CLEAR = 24, 12
LEAST_STRETCHES, ENOUGH_STRETCHES = 3, 5  # Fog is rare. With so few, each must gain.


@dataclass(frozen=True)
class Recordings(CaseSet):
    simulated: bool = False  # No foggy frame had a clear view, so clear frames were fogged.
    clear: Sequence[Frame] = field(default_factory=list)
    unpaired: Sequence[Frame] = field(default_factory=list)  # Foggy, with no clear view.


def _real(frame: Frame, view: View) -> Pictures:
    foggy = aligned(read_frames([frame], SIZE)[0], view.plate)
    return ViewPictures(
        foggy, truth=view.plate, judged=judged_pixels(foggy, view), marks=view.marks
    )


def _simulated(frame: Frame, synthesis: Synthesis, seed: int) -> Pictures:
    planes = scene_planes(frame, None, SIZE)
    synthesis = synthesis.model_copy(update={"objects": Synthesis().objects})
    marks = planes["depth"][..., 0] == 0
    foggy = fogged(planes, synthesis, seed)[0]
    return ViewPictures(foggy, truth=planes["photo"], judged=~marks | marks.all(), marks=marks)


def _stretches(frames: Sequence[Frame]) -> list[str]:
    """What counts as independent: days if there are enough, else hours, else frames."""
    days = [f"{frame.camera} {frame.day}" for frame in frames]
    hours = [f"{day} {(f.clock or 0) // 3600}" for day, f in zip(days, frames, strict=True)]
    enough = (each for each in (days, hours) if len(set(each)) >= ENOUGH_STRETCHES)
    return next(enough, [frame.name for frame in frames])


def recording_cases(
    uri: str, frames: Sequence[Frame], unseen: Sequence[Frame], fog: Synthesis | None = None
) -> Recordings:
    """Of the `unseen` among `frames`. A view with no unseen clear frame takes the others."""
    clear = [frame for frame in unseen if frame.kind == "clear"]
    foggy = [frame for frame in unseen if frame.kind == "fog"]
    fresh = {frame.view for frame in clear}
    others = [frame for frame in frames if frame.kind == "clear" and frame.view not in fresh]
    groups = paired_views([*evenly(foggy, MOST_FOGGY), *clear, *others])
    views = {n: view for n, group in groups.items() if (view := learn_view(group, SIZE))}
    reads = {
        each.frame: partial(_real, each.frame, view)
        for view in views.values()
        for each in view.foggy
    }
    if not views:
        fog = fog or load_config("adapt").synthesis
        reads = {f: partial(_simulated, f, fog, n) for n, f in enumerate(evenly(clear, MOST_CLEAR))}
    cases = [
        Case(frame.name, stretch, reads[frame])
        for frame, stretch in zip(reads, _stretches(list(reads)), strict=True)
    ]
    # Each day has its say, however few its frames.
    by_day = grouped(clear, lambda frame: (frame.camera, frame.day)).values()
    spread = [f for day in by_day for f in evenly(day, max(2, MOST_CLEAR // len(by_day)))]
    return Recordings(
        "recordings",
        uri,
        VIEW,
        len(cases),
        cases.__iter__,
        least_scenes=LEAST_STRETCHES,
        simulated=not views,
        clear=evenly(spread, MOST_CLEAR),
        unpaired=[frame for frame in foggy if frame.view not in views],
    )
