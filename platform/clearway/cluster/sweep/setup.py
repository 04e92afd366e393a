"""What a command settles before any trial: the config that trials vary, and the sweep's name."""

from typing import Any

from clearway import storage
from clearway.cluster.inputs import DataOptions
from clearway.cluster.sweep.records import sweeps_root
from clearway.config.recipes import changed
from clearway.config.schema import Config
from clearway.config.space import Space, search_space
from clearway.datasets.digests import digest
from clearway.training.runs import DATASET, Run, describe, runs_named
from clearway.training.upgrades import as_begun
from clearway_models.weights import Weights


def sweep_space(config: Config, data: DataOptions, warm: bool, parts: tuple[str, ...]) -> Space:
    """`warm` is for trials that start from given weights."""
    changes: dict[str, Any] = {}
    fixed = {"network": "--from decides the network"} if warm else {}
    if config.train.steps:
        fixed["train.epochs"] = "train.steps decides a trial's length"
    if data.photos is None and data.dataset is None:
        fixed["synthesis"] = "nothing is simulated when training on pairs"
    else:
        changes["train.fresh"] = True
        if data.pairs is None and config.validation.synthesis is None:
            # Spelt out, so that the winner's recipe is validated as its trial was.
            changes["validation.synthesis"] = config.synthesis.model_dump(mode="json")
    base = changed(config, changes).model_copy(update={"search": config.search})
    return search_space(base, parts, fixed)


def sweep_settings(
    record: Run, config: Config, data: DataOptions, initial: Weights | None, parts: tuple[str, ...]
) -> tuple[Space, dict[str, Any]]:
    """What a command means for the sweep of `record`, and the settings that tell it from others."""
    space = sweep_space(as_begun(config, record), data, initial is not None, parts)
    searched = {key: str(dimension) for key, dimension in space.dimensions.items()}
    return space, describe(space.base, initial) | {"search": searched}


def own_name(
    config: Config, data: DataOptions, initial: Weights | None, parts: tuple[str, ...]
) -> str:
    """The name of the sweep that this command began, in any release, or else a new one."""
    stem, places = config.name[:70], [each and storage.absolute(each) for each in data.places]

    def derived(settings: dict[str, Any]) -> str:
        known_at_first = {key: value for key, value in settings.items() if key != DATASET}
        return f"{stem}-{digest(known_at_first, places)[:8]}"

    def meant(record: Run) -> dict[str, Any]:
        return sweep_settings(record, config, data, initial, parts)[1]

    for record in runs_named(sweeps_root(), f"{stem}-"):
        if record.name == derived(record.settings) and not record.differences(meant(record)):
            return record.name
    return derived(meant(Run(name=stem)))
