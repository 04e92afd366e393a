"""`python -m benchmarks SUITE...`, from the repository's root."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from enum import StrEnum
from functools import partial
from typing import Annotated

import typer

from benchmarks import commands, long_runs, simulation, training
from clearway.cli.commands.bench import Device, Names, Photos, Seconds, Sizes, report
from clearway.cli.output import JsonFlag
from clearway.workflows.bench import frames, prepare, video
from clearway.workflows.bench.measure import Row, Settings
from clearway_models.errors import ClearwayError


class Suite(StrEnum):
    startup = "startup"
    training = "training"
    simulation = "simulation"
    train = "train"
    sweep = "sweep"
    gpu = "gpu"


def gpu_rows(settings: Settings, peers: list[str], seconds: float) -> Iterator[Row]:
    """Every GPU figure of docs/performance.md, at the largest size. A CPU compiles nothing."""
    compiled, models = settings.device != "cpu", [*settings.models, "dadfnet"]
    largest = replace(settings, compile=compiled, sizes=settings.sizes[-1:])
    yield from frames.rows_on_device(replace(largest, models=models, peers=peers))
    yield from frames.rows(largest)
    yield from video.rows(largest)
    yield from training.rows(replace(largest, models=[*models, "cross-consistency"]))
    yield from long_runs.train_rows(replace(settings, models=models), seconds)


def main(
    suites: list[Suite],
    model: Annotated[Names, typer.Option(help="A recipe. Repeatable.")] = None,
    peer: Annotated[Names, typer.Option(help="For `gpu`: module:Name of a torch module.")] = None,
    compile: Annotated[bool, typer.Option("--compile", help="Also a compiled step.")] = False,
    size: Sizes = None,
    seconds: Seconds = 2.0,
    photos: Photos = 200,
    samples: Annotated[int, typer.Option(min=1, help="Samples to simulate; 4 MB each.")] = 2000,
    run_seconds: Annotated[float, typer.Option(min=0, help="The length of a run or trial.")] = 120,
    device: Device = None,
    as_json: JsonFlag = False,
) -> None:
    """Time Clearway's commands beside plain rivals. docs/performance.md describes the suites."""
    machine, settings = prepare(device, model, compile, size, seconds, photos)
    rows: dict[Suite, Callable[[Settings], Iterator[Row]]] = {
        Suite.startup: commands.startup_rows,
        Suite.training: training.rows,
        Suite.simulation: partial(simulation.rows, samples=samples),
        Suite.train: partial(long_runs.train_rows, seconds=run_seconds),
        Suite.sweep: partial(long_runs.sweep_rows, seconds=run_seconds),
        Suite.gpu: partial(gpu_rows, peers=peer or [], seconds=run_seconds),
    }
    report(machine, {suite.value: rows[suite](settings) for suite in suites}, as_json)


if __name__ == "__main__":
    try:
        typer.run(main)
    except ClearwayError as error:
        sys.exit(f"error: {error}")
