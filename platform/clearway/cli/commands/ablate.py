from typing import Annotated

import typer

from clearway import ClearwayError
from clearway.cli import training_options as option
from clearway.cli.output import JsonFlag, emit


def command(
    experiment: Annotated[str, typer.Argument(help="low-light, haze, paths or a YAML file.")],
    photos: Annotated[str, typer.Option(metavar="DIR", help="A folder or URI of clear photos.")],
    steps: Annotated[int, typer.Option(min=1, help="The length of every run.")],
    settings: Annotated[
        list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="For every run.")
    ] = None,
    depth: option.Depth = None,
    dataset: option.Dataset = None,
    test: Annotated[
        list[str] | None,
        typer.Option(metavar="DIR", help="More clear photos, only to score on. Repeatable."),
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, help="How many times to train each run.")] = 1,
    workers: option.Workers = None,
    as_json: JsonFlag = False,
) -> None:
    """Train a set of recipes on equal data and steps, and write the table that compares them."""
    from clearway.config.experiments import load_experiment

    for setting in settings or []:
        if "=" not in setting:
            raise ClearwayError(f"'{setting}': after the experiment come key=value settings only")
    chosen = load_experiment(experiment, settings or [], steps)
    from clearway.evaluation.comparison import as_markdown
    from clearway.workflows.ablate import ablate
    from clearway.workflows.request import DataOptions

    result = ablate(chosen, DataOptions(photos, depth, dataset), test or [], seeds, workers)
    emit(
        result, f"{as_markdown(result)}\nSaved as {result['table']}, .csv, .tex and .json", as_json
    )
