from typing import Annotated, Any

import typer

from clearway.cli import training_options as option
from clearway.cli.output import JsonFlag, emit, gate_lines


def command(
    recordings: Annotated[
        str,
        typer.Argument(help="A folder or URI of videos or frames, a subfolder for each camera."),
    ],
    recipe: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[RECIPE] [KEY=VALUE]...",
            help="A YAML file over the recipe `adapt`, then settings that override it.",
            show_default=False,
        ),
    ] = None,
    sorting: Annotated[
        str | None, typer.Option(metavar="FILE", help="A corrected sorting.csv of an earlier run.")
    ] = None,
    start_from: option.From = None,
    name: option.Name = None,
    steps: option.Steps = None,
    workers: option.Workers = None,
    device: option.Device = None,
    as_json: JsonFlag = False,
) -> None:
    """Train a model for a camera from its recordings, and test it against the shipped one."""
    from clearway.training.runs import run_name
    from clearway.workflows.adapt import adapt
    from clearway.workflows.request import adapting_request

    config, asked, initial = adapting_request(recipe or [], steps, start_from)
    name = run_name(name, config.name)
    result = adapt(recordings, sorting, config, asked, initial, name, workers, device)
    emit(result, _as_text(result), as_json)


def _as_text(result: dict[str, Any]) -> str:
    model = result["model"]
    lines = [*result["left_out"], "", *gate_lines(result["gates"]), "", f"{result['headline']}."]
    lines += [f"Report: {result['report']}", f"Registered {model}. Nothing was promoted."]
    if result["verdict"] == "better":
        lines.append(f"Next: clearway promote {model} --recordings DIR")
    return "\n".join(lines).lstrip()
