"""Ray Train workers that stay for trial after trial, as starting them takes many seconds."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import wait
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

import ray
import ray.train

from clearway.cluster import trainer as fitting
from clearway.cluster.placement import Placement
from clearway.runtime.scratch import scratch_folder
from clearway.sweeps.reservations import release_orphaned
from clearway.sweeps.worker import KeptData, run_trial
from clearway.training.loop import Job, Progress
from clearway_models.errors import ClearwayError

IDLE_SECONDS = 0.1
JOB_DONE = Progress(step=-1)


@dataclass
class Desk(fitting.Mailbox):
    """A mailbox that also holds the present job, which restarted workers thus take up again."""

    job: Job | None = None
    done: set[int] = field(default_factory=set)  # The ranks that are through with it.
    dismissed: bool = False

    def assign(self, job: Job) -> None:
        self.job, self.stop = job, False

    def dismiss(self) -> None:
        self.dismissed = True

    def enlist(self, rank: int) -> None:
        self.done.discard(rank)  # After a restart, every rank is needed again.

    def ask(self, rank: int) -> tuple[bool, Job | None]:
        return self.dismissed or bool(self.fault), None if rank in self.done else self.job

    def finish(self, rank: int, workers: int) -> str | None:
        self.done.add(rank)
        if len(self.done) == workers and not self.fault:
            self.job, self.done = None, set()
            self.news.append(JOB_DONE)
        return self.fault


def _work_through(order: dict[str, Any]) -> None:
    desk, context = order["mailbox"], ray.train.get_context()
    rank, workers = context.get_world_rank(), context.get_world_size()
    ray.get(desk.enlist.remote(rank))
    kept = KeptData()
    while True:
        leave, job = ray.get(desk.ask.remote(rank))
        if leave:
            return
        if job is None:
            time.sleep(IDLE_SECONDS)
            continue
        run_trial(job, order, kept)
        if (fault := ray.get(desk.finish.remote(rank, workers))) and workers > 1:
            raise RuntimeError(fault)  # Has Ray Train end the ranks that still wait for this one.


class Crew:
    """It starts with its first job, and is replaced after a fault."""

    def __init__(self, placement: Placement) -> None:
        self.placement = placement
        self.desk: Any = None

    def _start(self, job: Job) -> Any:
        release_orphaned()
        desk = fitting.start_here(Desk)
        self.scratch = ExitStack()
        folder = self.scratch.enter_context(scratch_folder())
        trainer = fitting.build_trainer(_work_through, job, self.placement, desk, folder)
        self.outcome = fitting.in_background(trainer)
        return desk

    def fit(self, job: Job, stop: threading.Event) -> Iterator[Progress]:
        """As `fitting.fit`. It must be run to its end before the next."""
        self.desk = desk = self.desk or self._start(job)
        ray.get(desk.assign.remote(job))
        try:
            for progress in fitting.relay(self.outcome, desk, stop):
                if progress == JOB_DONE:
                    return
                yield progress
            raise ClearwayError("the training workers left before the end")
        except ClearwayError:
            self.dismiss()
            raise

    def dismiss(self) -> None:
        """Returns once the workers have given their devices back."""
        if self.desk is not None:
            ray.get(self.desk.dismiss.remote())
            wait([self.outcome])
            self.scratch.close()
            self.desk = None
