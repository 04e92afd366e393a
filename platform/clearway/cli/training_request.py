"""What the arguments of a training command ask for, which without data is a short demo."""

from collections.abc import Sequence
from dataclasses import replace

from clearway.cli.commands.train import DEMO_SETTINGS
from clearway.cli.training_options import config_and_weights
from clearway.cluster.inputs import DataOptions
from clearway.config.recipes import split_arguments
from clearway.config.schema import Config
from clearway.datasets.demo import demo_photos
from clearway.progress import console
from clearway_models.weights import Weights


def is_demo(data: DataOptions) -> bool:
    return data.photos is None and data.dataset is None and data.pairs is None


def training_request(
    arguments: Sequence[str], data: DataOptions, steps: int | None, start_from: str | None
) -> tuple[Config, DataOptions, Weights | None]:
    recipe, overrides = split_arguments(arguments)
    if is_demo(data):
        overrides = ["name=demo", *(DEMO_SETTINGS if recipe else []), *overrides]
        recipe = recipe or "demo"
    config, initial = config_and_weights(recipe, overrides, steps, start_from)
    if is_demo(data):
        console.print("No data given: this is a short demo on embedded photos. Use --photos DIR.")
        data = replace(data, photos=demo_photos())
    return config, data, initial
