"""`clearway bench`."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from typing import Annotated, Any

import typer

from clearway.cli.device_option import Device
from clearway.cli.output import JsonFlag, emit
from clearway.workflows.bench import SUITES, check_suite, prepare, run_suite
from clearway.workflows.bench.measure import Row

Names = list[str] | None
Sizes = Annotated[
    Names, typer.Option(help="WIDTHxHEIGHT. Repeatable; 640x480 and 1920x1080 if not given.")
]
Seconds = Annotated[float, typer.Option(min=0, help="How long to repeat each timing.")]
Photos = Annotated[int, typer.Option(min=1, help="How many photos to make for it.")]
SUITE_HELP = "; ".join(f"{name}: {purpose}" for name, (_, purpose) in SUITES.items())


def command(
    suites: Annotated[Names, typer.Argument(help=f"All if none is named. {SUITE_HELP}.")] = None,
    model: Annotated[Names, typer.Option(help="A model, as for restore. Repeatable.")] = None,
    peer: Annotated[
        Names, typer.Option(help="module:Name that builds a torch module; run in eager fp32.")
    ] = None,
    compiled_peer: Annotated[
        Names, typer.Option(help="As --peer, but compiled, and in fp16 on a GPU.")
    ] = None,
    compile: Annotated[
        bool, typer.Option("--compile", help="Also time each model as a long GPU job runs it.")
    ] = False,
    size: Sizes = None,
    seconds: Seconds = 2.0,
    photos: Photos = 200,
    device: Device = None,
    as_json: JsonFlag = False,
) -> None:
    """Time a model on this machine, beside any other network."""
    for suite in suites or []:
        check_suite(suite)
    machine, settings = prepare(device, model, compile, size, seconds, photos)
    settings = replace(settings, peers=peer or [], compiled_peers=compiled_peer or [])
    report(machine, {name: run_suite(name, settings) for name in suites or SUITES}, as_json)


def report(machine: dict[str, Any], suites: Mapping[str, Iterable[Row]], as_json: bool) -> None:
    """Shows each row as it is measured."""
    from clearway.runtime.progress import console

    show = console.print if as_json else print
    rows = []
    for suite, measured in suites.items():
        show(suite)
        for row in measured:
            show(f"  {row}")
            rows.append({"suite": suite, **asdict(row)})
    hardware = ", ".join(f"{name} {value}" for name, value in machine.items() if value)
    emit({"machine": machine, "rows": rows}, hardware, as_json)
