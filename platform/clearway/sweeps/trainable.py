"""The Ray Tune actor that runs trials, one after another, on its crew of Ray Train workers."""

import math
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import ray
from ray import tune

from clearway.cluster.placement import Placement
from clearway.sweeps.crew import Crew
from clearway.training.loop import Job, Progress
from clearway_models.errors import ClearwayError

METRIC, ROUND, NEWS = "psnr", "round", "news"
REPORT_SECONDS = 3


@dataclass
class News:
    """What a trial has done since its last result."""

    progress: list[Progress] = field(default_factory=list)
    seconds: float = 0
    finished: bool = False
    fault: str | None = None


def _results(job: Job, crew: Crew, stop: threading.Event) -> Iterator[dict[str, Any]]:
    """A result for each round of validation, some between them, and one at the end."""
    news, scores = News(), list[float]()
    heard = reported = time.monotonic()
    stepping, start = False, -math.inf
    try:
        for progress in crew.fit(job, stop):
            before, heard = heard, time.monotonic()
            news.progress.append(progress)
            if progress.started:
                scores = []  # It brings the whole history again.
            elif stepping:  # The wait for the first step is for reading data and compiling.
                news.seconds += heard - before
            stepping = not progress.started
            rounds = []
            for record in progress.records:
                if record["step"] == 0:  # The --from weights, which stand until they are beaten.
                    start = record["validation/psnr"]
                elif "validation/psnr" in record:
                    scores.append(max(start, record["validation/psnr"]))
                    rounds.append({ROUND: len(scores), METRIC: max(scores)})
            overdue = heard - reported > REPORT_SECONDS
            for result in rounds or ([{}] if overdue else []):
                yield {NEWS: news, **result}
                news, reported = News(), heard
        news.finished = True
    except ClearwayError as error:
        news.fault = str(error)
    yield {NEWS: news, "done": True}


class TrialRunner(tune.Trainable):
    def setup(self, config: dict[str, Any]) -> None:
        self.crew = Crew(Placement(*config["placement"]))
        self._begin(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self._end()
        self._begin(new_config)
        return True

    def step(self) -> dict[str, Any]:
        return next(self.results)

    def cleanup(self) -> None:
        self._end()
        self.crew.dismiss()

    def _begin(self, config: dict[str, Any]) -> None:
        self.stopping = threading.Event()
        self.results = _results(ray.get(config["job"]), self.crew, self.stopping)

    def _end(self) -> None:
        """Wait for a trial that was stopped early to save and leave."""
        self.stopping.set()
        for _ in self.results:
            pass
