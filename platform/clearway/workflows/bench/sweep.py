"""`clearway tune` from start to end, beside the time that its trials spend training."""

from collections.abc import Iterator

from clearway.workflows.bench.long_runs import long_run
from clearway.workflows.bench.records import Row, Settings

TRIALS = 3


def rows(settings: Settings) -> Iterator[Row]:
    for recipe in settings.models:
        with long_run(recipe, settings) as run:
            done = run.time("tune", "--trials", TRIALS, "--parallel", 1, "--no-prune")
        training, case = 1000 * done.result["training_seconds"], f"{TRIALS}x{run.steps} steps"
        yield Row(f"{recipe} trials alone", case, training, 1, None)
        notes = {"extra share": done.milliseconds / training - 1}
        yield Row(f"{recipe} sweep", case, done.milliseconds, 1, done.peak_mb, notes)
