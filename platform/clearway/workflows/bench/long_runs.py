"""What the suites that time `train` and `tune` share."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from clearway.workflows.bench.commands import Finished, time_module
from clearway.workflows.bench.machine import describe
from clearway.workflows.bench.measure import isolated
from clearway.workflows.bench.records import Row, Settings
from clearway.workflows.bench.samples import write_pictures
from clearway.workflows.bench.training import OURS, time_step
from clearway_models.errors import ClearwayError

FEWEST_STEPS = 4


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
def long_run(recipe: str, settings: Settings) -> Iterator[LongRun]:
    """Photos to train on, and as many steps as take `run_seconds`."""
    if isolated(describe, None)["device"].partition(":")[0] != settings.device.partition(":")[0]:
        raise ClearwayError("--device: training takes any GPU; hide it with CUDA_VISIBLE_DEVICES=")
    step = isolated(time_step, recipe, OURS, settings)
    steps = max(FEWEST_STEPS, round(1000 * settings.run_seconds / step.milliseconds))
    with tempfile.TemporaryDirectory() as home:
        write_pictures(f"{home}/photos", [settings.sizes[0]] * settings.photos)
        yield LongRun(recipe, home, step, steps)
