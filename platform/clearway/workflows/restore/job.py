"""Carries out a plan. A file that fails is named, and the rest are still done."""

from collections.abc import Generator, Iterable, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from clearway.media.video.source import is_video
from clearway.restoration.restorer import Restorer
from clearway.runtime import storage
from clearway.runtime.progress import console, progress_bar
from clearway.workflows.restore.photos import failure_of, restore_photos
from clearway.workflows.restore.plan import Plan, Task
from clearway_models.errors import some


class Outcome(NamedTuple):
    failure: str | None = None
    video: dict[str, Any] | None = None
    destination: str = ""
    photo: dict[str, Any] | None = None


Outcomes = Generator[Outcome]


@dataclass
class Summary:
    restored: int = 0
    skipped: int = 0
    failures: list[str] = field(default_factory=list)
    photos: list[dict[str, Any]] = field(default_factory=list)
    videos: list[dict[str, Any]] = field(default_factory=list)

    def add(self, outcome: Outcome) -> None:
        if outcome.failure:
            self.failures.append(storage.redact(outcome.failure))
            console.print(f"error: {self.failures[-1]}")
        else:
            self.restored += 1
            self.photos += [outcome.photo] if outcome.photo else []
            self.videos += [outcome.video] if outcome.video else []

    def as_json(self) -> dict[str, Any]:
        return {**vars(self), "failed": len(self.failures)}

    def as_text(self) -> str:
        others = {"already there": self.skipped, "failed": len(self.failures)}
        rest = (f"{count} {word}" for word, count in others.items() if count)
        return ", ".join([f"{self.restored} restored", *rest])


def restore_files(restorer: Restorer, tasks: Sequence[Task], strength: float) -> Outcomes:
    """An outcome for each task, photos first. The plan has settled what may be replaced."""
    photos = [task for task in tasks if not is_video(task.source)]
    with closing(restore_photos(restorer, photos, strength)) as results:
        for task, result in zip(photos, results, strict=True):
            if isinstance(result, str):
                yield Outcome(result, destination=task.destination)
            else:
                names = {
                    "input": storage.label(task.source),
                    "output": storage.label(task.destination),
                }
                scores = names | result.as_json() if result else None
                yield Outcome(destination=task.destination, photo=scores)
    for task in (task for task in tasks if is_video(task.source)):
        # Photos alone need not load PyAV.
        from clearway.media.video.side_by_side import write_side_by_side
        from clearway.video import restore_video

        try:
            report = restore_video(
                restorer, task.source, task.destination, strength=strength, overwrite=task.replace
            )
            if task.side_by_side and not report["live"]:
                write_side_by_side(task.source, task.destination, task.side_by_side, task.replace)
            elif task.side_by_side:
                console.print(f"{report['input']}: is live, so it gets no side-by-side video")
        except Exception as error:
            yield Outcome(failure_of(task, error), destination=task.destination)
        else:
            yield Outcome(video=report, destination=task.destination)


def run_plan(plan: Plan, outcomes: Iterable[Outcome]) -> Summary:
    """Draw `outcomes`, showing progress and each failure as it comes."""
    summary = Summary(skipped=plan.skipped)
    if plan.ignored:
        console.print(
            storage.redact(f"left out, as neither photos nor video: {some(plan.ignored)}")
        )
    for refusal in plan.refused:
        summary.add(Outcome(refusal))
    many = len(plan.tasks) > 1
    with progress_bar("restoring", len(plan.tasks)) if many else nullcontext() as report:
        for done, outcome in enumerate(outcomes, 1):
            summary.add(outcome)
            if report:
                report(done)
    return summary
