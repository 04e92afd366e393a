"""The options that `simulate`, `train` and `tune` share."""

from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from clearway.config.schema import Config
    from clearway_models.weights import Weights

Recipe = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[RECIPE] [KEY=VALUE]...",
        help="default, dadfnet, cross-consistency or a YAML file, then settings that override it.",
        show_default=False,
    ),
]
Photos = Annotated[str | None, typer.Option(metavar="DIR", help="A folder or URI of clear photos.")]
Depth = Annotated[
    str | None, typer.Option(metavar="DIR", help="Depth maps, named as the photos are.")
]
Dataset = Annotated[str | None, typer.Option(metavar="URI", help="A simulated dataset.")]
Pairs = Annotated[
    str | None,
    typer.Option(
        metavar="DIR",
        help="Real pairs in hazy/ and clear/. Beside --photos or --dataset, for validation only.",
    ),
]
From = Annotated[
    str | None, typer.Option("--from", metavar="MODEL", help="Start from these weights.")
]
Name = Annotated[str | None, typer.Option(metavar="RUN", help="Using a name again resumes it.")]
Steps = Annotated[int | None, typer.Option(min=1, help="The run's length; stages scale with it.")]
Workers = Annotated[
    int | None, typer.Option(min=1, help="DDP workers. Default: one for each GPU, or one.")
]


def config_and_weights(
    recipe: str | None, overrides: list[str], steps: int | None, model: str | None
) -> tuple["Config", "Weights | None"]:
    """With `--from`, the network takes the options that those weights were made with."""
    from clearway.config.recipes import load_config
    from clearway.config.schema import NetworkChoice
    from clearway.registry.resolve import load_weights
    from clearway_models.errors import ClearwayError

    config = load_config(recipe, [*overrides, *([f"train.steps={steps}"] if steps else [])])
    if model is None:
        return config, None
    weights = load_weights(model)
    if weights.network != config.network.name:
        raise ClearwayError(
            f"--from: {model} is a '{weights.network}' network, and this recipe trains "
            f"'{config.network.name}'; name its recipe"
        )
    typed = {
        key: value
        for key, value in config.network.options.items()
        if any(each.startswith(f"network.options.{key}=") for each in overrides)
    }
    options = {**config.network.options, **weights.options, **typed}
    network = NetworkChoice(name=weights.network, options=options)
    return config.model_copy(update={"network": network}), weights
