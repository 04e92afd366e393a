from collections.abc import Mapping
from typing import Annotated, Any

import typer

from clearway.cli import training_options as option
from clearway.cli.output import JsonFlag, emit, text_table

TRIALS, DEMO_TRIALS = 20, 3

Trials = Annotated[
    int | None,
    typer.Option(min=1, help=f"The sweep's total; a larger one extends it. Default: {TRIALS}."),
]
Parts = Annotated[
    list[str] | None,
    typer.Option(
        "--space",
        metavar="PART",
        help="Search this part of the default space: synthesis, loss, optimizer, a key, or all.",
    ),
]
Name = Annotated[
    str | None,
    typer.Option(metavar="SWEEP", help="Default: one that the same command gets again."),
]
Workers = Annotated[int, typer.Option(min=1, help="DDP workers for each trial.")]
Parallel = Annotated[
    int | None, typer.Option(min=1, help="Trials at a time. Default: as fill the GPUs, or one.")
]
Prune = Annotated[bool, typer.Option(help="Stop poor trials early.")]


def _summary(result: Mapping[str, Any]) -> str:
    lines = ["{trials} trials: {complete} complete, {pruned} pruned, {failed} failed."]
    if result["gain"] is None:
        lines.append("Trial {best_trial} won with {psnr:.2f} dB; the recipe's own settings failed.")
    elif result["gain"] == 0:
        lines.append("No trial beat the recipe's own settings, at {psnr:.2f} dB.")
    else:
        lines.append(
            "Trial {best_trial} won with {psnr:.2f} dB, {gain:+.2f} dB on the recipe's settings."
        )
    lines += [
        "Its recipe: {recipe}",
        "Registered {model}. Check it on other data: clearway promote {model} --pairs DIR",
    ]
    rows = [
        [key, f"{value:.4g}" if isinstance(value, float) else str(value)]
        for key, value in result["settings"].items()
    ]
    table = [text_table(["Setting", "Winner"], rows)] if rows else []
    return "\n".join([*table, *(line.format(**result) for line in lines)])


def command(
    recipe: option.Recipe = None,
    photos: option.Photos = None,
    depth: option.Depth = None,
    dataset: option.Dataset = None,
    pairs: option.Pairs = None,
    start_from: option.From = None,
    name: Name = None,
    steps: option.Steps = None,
    trials: Trials = None,
    parts: Parts = None,
    workers: Workers = 1,
    parallel: Parallel = None,
    prune: Prune = True,
    as_json: JsonFlag = False,
) -> None:
    """Search for better settings, and register the best model. Given no data, run a short demo."""
    from clearway.workflows.request import DataOptions, is_demo, training_request
    from clearway.workflows.tune import SweepOptions, tune

    data = DataOptions(photos, depth, dataset, pairs)
    trials = trials or (DEMO_TRIALS if is_demo(data) else TRIALS)
    config, data, initial = training_request(recipe or [], data, steps, start_from)
    options = SweepOptions(trials, name, tuple(parts or ()), workers, parallel, prune)
    result = tune(config, data, initial, options)
    emit(result, _summary(result), as_json)
