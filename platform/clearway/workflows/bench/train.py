"""`clearway train`, through Ray Train and Ray Data, beside its step on a batch held in memory."""

import posixpath
from collections.abc import Iterator
from statistics import median

from clearway.config.recipes import load_config
from clearway.workflows.bench.long_runs import long_run
from clearway.workflows.bench.measure import isolated
from clearway.workflows.bench.records import Row, Settings


def logged_rate(folder: str) -> tuple[float, int]:
    """The median of the samples a second in the second half of a run, and how many were logged."""
    from clearway.training.checkpoints import Checkpoint

    rates = [record["samples_per_second"] for record in Checkpoint.load(folder).history]
    later = rates[len(rates) // 2 :]
    return median(later), len(later)


def rows(settings: Settings) -> Iterator[Row]:
    for recipe in settings.models:
        with long_run(recipe, settings) as run:
            yield run.in_memory
            done = run.time("train", "validation.rounds=1")
            rate, runs = isolated(logged_rate, posixpath.dirname(done.result["weights"]))
        step = 1000 * load_config(recipe).train.batch / rate
        notes = {"share of the rate in memory": run.in_memory.milliseconds / step}
        yield Row(f"{recipe} through Ray", run.in_memory.case, step, runs, done.peak_mb, notes)
