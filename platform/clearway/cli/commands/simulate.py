from typing import Annotated

import typer

from clearway.cli.output import JsonFlag, emit
from clearway.cli.training_options import Depth, Recipe
from clearway.runtime import storage


def command(
    photos: Annotated[str, typer.Option(metavar="DIR", help="A folder or URI of clear photos.")],
    dataset: Annotated[str, typer.Option(metavar="URI", help="Where the dataset goes.")],
    recipe: Recipe = None,
    depth: Depth = None,
    as_json: JsonFlag = False,
) -> None:
    """Simulate haze and low light on clear photos, into Parquet shards."""
    from clearway.config.recipes import load_config, split_arguments
    from clearway.datasets.building import CONTACT_SHEET, plan_dataset

    plan = plan_dataset(load_config(*split_arguments(recipe or [])), photos, depth, dataset)
    from clearway.workflows.simulate import simulate

    manifest = simulate(plan)
    sheet = storage.join(plan.uri, CONTACT_SHEET)
    result = {
        "samples": manifest.samples(),
        "train": manifest.samples("train"),
        "validation": manifest.samples("validation"),
        "depth": manifest.origin.depth.source,
        "dataset": plan.uri,
        "fingerprint": manifest.fingerprint,
        "contact_sheet": sheet,
    }
    text = (
        "{samples} samples ({train} train, {validation} validation; depth: {depth}) in {dataset}\n"
        "Look at {contact_sheet}"
    )
    emit(result, text.format(**result), as_json)
