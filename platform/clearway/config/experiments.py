"""An experiment: recipes to train on equal data and steps, and chains of them to compare."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from pydantic import Field, ValidationError

from clearway.config.parsing import parse_yaml
from clearway.config.recipes import RECIPES, changed, load_config, parse_overrides
from clearway.config.schema import Config
from clearway.config.trees import flatten
from clearway.runtime import storage
from clearway_models.errors import ClearwayError, suggestion
from clearway_models.settings import Settings, first_fault

EXPERIMENTS = RECIPES / "experiments"
SHARED_GROUPS = ("data", "depth", "synthesis")


class ExperimentFile(Settings):
    dataset: str
    settings: dict[str, Any] = Field(default_factory=dict)
    runs: dict[str, dict[str, Any]] = Field(min_length=1)
    parts: dict[str, dict[str, Any]] = Field(default_factory=dict)  # Trained only for chains.
    chains: dict[str, tuple[str, str]] = Field(default_factory=dict)


@dataclass(frozen=True)
class Experiment:
    name: str
    dataset: Config
    configs: dict[str, Config]
    rows: dict[str, Sequence[str]]  # The runs that each row of the table applies, in order.


def _read(experiment: str) -> ExperimentFile:
    shipped = {path.stem: str(path) for path in EXPERIMENTS.glob("*.yaml")}
    if experiment not in shipped and not {"/", "."} & set(experiment):
        raise ClearwayError(f"unknown experiment '{experiment}'; {suggestion(experiment, shipped)}")
    tree = parse_yaml(storage.read_bytes(shipped.get(experiment, experiment)), experiment)
    try:
        return ExperimentFile.model_validate(tree)
    except ValidationError as error:
        raise ClearwayError(f"{experiment}: {first_fault(error)}") from error


def load_experiment(experiment: str, overrides: Sequence[str], steps: int) -> Experiment:
    """`overrides` apply to every run. They outrank the file's settings, but not a run's own."""
    file, name = _read(experiment), PurePosixPath(experiment).stem.replace(" ", "-")
    common = flatten(file.settings) | flatten(parse_overrides(overrides))
    for key in common.keys() & {"train.epochs", "train.steps", "validation.rounds"}:
        raise ClearwayError(f"{key}: has no effect, as every run takes --steps and is scored once")
    dataset = changed(load_config(file.dataset), common)
    # One validation, at the end: choosing a best checkpoint would select on the scored photos.
    equal = {group: dataset.model_dump(mode="json")[group] for group in SHARED_GROUPS}
    equal |= {"train.steps": steps, "validation.rounds": 1}

    configs = {}
    for run, entry in (file.runs | file.parts).items():
        own = flatten(entry)
        recipe = str(own.pop("recipe", "default"))
        for key in own:
            if key.partition(".")[0] in SHARED_GROUPS or key in equal:
                raise ClearwayError(f"{experiment}: {run}: {key} must be the same for every run")
        configs[run] = changed(changed(load_config(recipe), common | own), equal)
        configs[run] = changed(configs[run], {"name": f"{name}-{run}"})
    for chain, members in file.chains.items():
        for unknown in set(members) - configs.keys():
            hint = suggestion(unknown, configs)
            raise ClearwayError(f"{experiment}: chains.{chain}: no run '{unknown}'; {hint}")
    rows: dict[str, Sequence[str]] = {run: [run] for run in file.runs}
    return Experiment(name, dataset, configs, rows | dict(file.chains))
