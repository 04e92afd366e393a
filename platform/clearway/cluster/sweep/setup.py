"""What a command settles before any trial: the config that trials vary, and the sweep's name."""

from dataclasses import astuple
from typing import Any

from clearway import storage
from clearway.cluster.inputs import DataOptions
from clearway.config.recipes import changed
from clearway.config.schema import Config
from clearway.config.space import Space, search_space
from clearway.datasets.digests import digest
from clearway.training.runs import run_name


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


def sweep_name(chosen: str | None, config: Config, settings: Any, data: DataOptions) -> str:
    """Unless one is chosen it follows from the command, so that the same command resumes."""
    places = [each and storage.absolute(each) for each in astuple(data)]
    derived = f"{config.name[:70]}-{digest(settings, places)[:8]}"
    return run_name(derived if chosen is None else chosen, config.name)
