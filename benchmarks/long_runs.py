"""`clearway train` and `clearway tune` from start to end, beside their bare training."""

import posixpath
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median
from typing import NamedTuple

from benchmarks.commands import Finished, time_module
from benchmarks.training import OURS, time_step
from clearway.config.recipes import load_config
from clearway.workflows.bench.measure import Row, Settings, describe, isolated
from clearway.workflows.bench.samples import write_pictures
from clearway_models.errors import ClearwayError

FEWEST_STEPS = 4
TRIALS = 3


class LongRun(NamedTuple):
    recipe: str
    home: str
    in_memory: Row  # One step, on a batch that is already on the device.
    steps: int

    def time(self, command: str, *options: object) -> Finished:
        # Compiling is left out, as it is from the step in memory.
        arguments = [command, self.recipe, f"train.compile_from={self.steps + 1}", *options]
        arguments += ["--photos", f"{self.home}/photos", "--steps", self.steps, "--workers", 1]
        return time_module("clearway", [*arguments, "--json"], self.home)


@contextmanager
def long_run(recipe: str, settings: Settings, seconds: float) -> Iterator[LongRun]:
    """Photos to train on, and as many steps as take `seconds`."""
    if isolated(describe, None)["device"].partition(":")[0] != settings.device.partition(":")[0]:
        raise ClearwayError("--device: training takes any GPU; hide it with CUDA_VISIBLE_DEVICES=")
    step = isolated(time_step, recipe, OURS, settings)
    steps = max(FEWEST_STEPS, round(1000 * seconds / step.milliseconds))
    with tempfile.TemporaryDirectory() as home:
        write_pictures(f"{home}/photos", [settings.sizes[0]] * settings.photos)
        yield LongRun(recipe, home, step, steps)


def logged_rate(folder: str) -> tuple[float, int]:
    """The median of the samples a second in the second half of a run, and how many were logged."""
    from clearway.training.checkpoints import Checkpoint

    rates = [record["samples_per_second"] for record in Checkpoint.load(folder).history]
    later = rates[len(rates) // 2 :]
    return median(later), len(later)


def train_rows(settings: Settings, seconds: float) -> Iterator[Row]:
    for recipe in settings.models:
        with long_run(recipe, settings, seconds) as run:
            yield run.in_memory
            done = run.time("train", "validation.rounds=1")
            rate, runs = isolated(logged_rate, posixpath.dirname(done.result["weights"]))
        step = 1000 * load_config(recipe).train.batch / rate
        notes = {"share of the rate in memory": run.in_memory.milliseconds / step}
        yield Row(f"{recipe} through Ray", run.in_memory.case, step, runs, done.peak_mb, notes)


def sweep_rows(settings: Settings, seconds: float) -> Iterator[Row]:
    for recipe in settings.models:
        with long_run(recipe, settings, seconds) as run:
            done = run.time("tune", "--trials", TRIALS, "--parallel", 1, "--no-prune")
        training, case = 1000 * done.result["training_seconds"], f"{TRIALS}x{run.steps} steps"
        yield Row(f"{recipe} trials alone", case, training, 1, None)
        notes = {"extra share": done.milliseconds / training - 1}
        yield Row(f"{recipe} sweep", case, done.milliseconds, 1, done.peak_mb, notes)
