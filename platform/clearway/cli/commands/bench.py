"""`clearway bench`."""

import importlib
from dataclasses import asdict
from typing import Annotated

import typer

from clearway import ClearwayError
from clearway.cli.output import JsonFlag, emit
from clearway.workflows import bench
from clearway.workflows.bench import LONG_SUITES, SUITES
from clearway_models.errors import suggestion

Names = list[str] | None
SUITE_HELP = "; ".join(f"{name}: {purpose}" for name, purpose in SUITES.items())


def command(
    suites: Annotated[
        Names, typer.Argument(help=f"The quick ones if none is named. {SUITE_HELP}.")
    ] = None,
    model: Annotated[
        Names, typer.Option(help="A model, or a network's name to time it untrained. Repeatable.")
    ] = None,
    peer: Annotated[
        Names, typer.Option(help="module:Name that builds a torch module; run in eager fp32.")
    ] = None,
    compiled_peer: Annotated[
        Names, typer.Option(help="As --peer, but compiled, and in fp16 on a GPU.")
    ] = None,
    compile: Annotated[
        bool, typer.Option("--compile", help="Also time each model as a long GPU job runs it.")
    ] = False,
    size: Annotated[
        Names, typer.Option(help="WIDTHxHEIGHT. Repeatable; 640x480 and 1920x1080 if not given.")
    ] = None,
    seconds: Annotated[float, typer.Option(min=0, help="How long to repeat each timing.")] = 2.0,
    photos: Annotated[int, typer.Option(min=1, help="Photos to restore or train on.")] = 200,
    samples: Annotated[int, typer.Option(min=1, help="Samples to simulate; 4 MB each.")] = 2000,
    run_seconds: Annotated[float, typer.Option(min=0, help="The length of a run or trial.")] = 120,
    device: Annotated[
        str | None, typer.Option(help="cpu, cuda or cuda:N. A GPU if there is one.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Time Clearway on this machine, beside any other network."""
    from clearway.runtime.progress import console
    from clearway.runtime.timing import Size
    from clearway.workflows.bench.machine import describe
    from clearway.workflows.bench.measure import isolated
    from clearway.workflows.bench.records import Settings

    for suite in set(suites or []) - set(SUITES):
        raise ClearwayError(f"unknown suite '{suite}'; {suggestion(suite, SUITES)}")
    sizes = [Size.parse(text) for text in size or ["640x480", "1920x1080"]]
    machine = isolated(describe, device)
    if compile and not machine["gpu"]:
        raise ClearwayError("--compile needs a GPU: on a CPU, models are never compiled")
    settings = Settings(
        device=machine["device"],
        models=model or ["default"],
        peers=peer or [],
        compiled_peers=compiled_peer or [],
        compile=compile,
        sizes=sorted(sizes, key=lambda each: each.width * each.height),
        seconds=seconds,
        photos=photos,
        samples=samples,
        run_seconds=run_seconds,
    )
    show = console.print if as_json else print  # Rows appear as they are measured.
    rows = []
    for suite in suites or [each for each in SUITES if each not in LONG_SUITES]:
        show(f"{suite}: {SUITES[suite]}")
        for row in importlib.import_module(f"{bench.__name__}.{suite}").rows(settings):
            show(f"  {row}")
            rows.append({"suite": suite, **asdict(row)})
    hardware = ", ".join(f"{name} {value}" for name, value in machine.items() if value)
    emit({"machine": machine, "rows": rows}, hardware, as_json)
