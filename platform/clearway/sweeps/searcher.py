"""Hands Ray Tune its trials, and passes their results on to the sweep."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import ray
from ray.tune.search import Searcher

from clearway.sweeps.ledger import Ledger
from clearway.sweeps.trainable import METRIC, NEWS, ROUND, News
from clearway.sweeps.trials import Trial
from clearway_models.errors import ClearwayError


class SweepSearcher(Searcher):
    """Ray's OptunaSearch cannot take up an interrupted trial, and calls a pruned one complete."""

    def __init__(self, ledger: Ledger, stop: threading.Event) -> None:
        super().__init__(METRIC, "max")
        self.ledger, self.stop = ledger, stop
        self.running: dict[str, Trial] = {}
        self.fault: ClearwayError | None = None

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        """If the record cannot be kept, the trials save and stop, as on Ctrl-C."""
        try:
            yield
        except ClearwayError as error:
            self.fault = self.fault or error
            self.stop.set()

    def suggest(self, trial_id: str) -> Any:
        with self._guarded():
            if not self.stop.is_set() and (opened := self.ledger.open_next()):
                trial, job = opened
                self.running[trial_id] = trial
                return {"number": trial.number, "job": ray.put(job)}
        return Searcher.FINISHED

    def on_trial_result(self, trial_id: str, result: dict[str, Any]) -> None:
        news: News = result[NEWS]
        scores = {result[ROUND]: result[METRIC]} if ROUND in result else {}
        with self._guarded():
            self.ledger.note(self.running[trial_id], news.progress, scores, news.seconds)

    def on_trial_complete(
        self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False
    ) -> None:
        news = News(fault="its process kept dying") if error or not result else result[NEWS]
        if result and not error:
            self.on_trial_result(trial_id, result)  # Tune sends the last one only here.
        trial = self.running.pop(trial_id)
        with self._guarded():
            if news.finished:
                self.ledger.close(trial, "complete")
            elif self.stop.is_set():
                self.ledger.interrupt(trial)
            else:
                self.ledger.close(trial, "failed" if news.fault else "pruned", news.fault)

    def __getstate__(self) -> dict[str, Any]:
        return {}  # Tune pickles this for a restore that is never used.
