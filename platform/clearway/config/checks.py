"""Turns a tree of settings into a Config, or into a message that names each wrong key."""

from collections.abc import Mapping
from typing import Any

from pydantic import TypeAdapter, ValidationError

from clearway.config.schema import Adapt, Config
from clearway.config.trees import Tree, flatten
from clearway_models.errors import ClearwayError, suggestion
from clearway_models.networks import NETWORKS, network_class, network_options
from clearway_models.objectives import OBJECTIVES


def _known_keys() -> set[str]:
    tree = Config(name="any").model_dump()
    tree["validation"]["synthesis"] = tree["synthesis"]
    tree["adapt"] = Adapt().model_dump()
    return {*flatten(tree), "network.options", "loss", "search"}


def _describe(fault: Mapping[str, Any]) -> str:
    key = ".".join(part for part in fault["loc"] if isinstance(part, str))
    value = fault["input"]
    if fault["type"] == "extra_forbidden":
        typed = next(iter(flatten({key: value})), key)
        known = _known_keys()
        same_ending = sorted(each for each in known if each.endswith(f".{typed}"))
        hint = f"did you mean '{same_ending[0]}'?" if same_ending else suggestion(typed, known)
        return f"unknown key '{typed}'; {hint if '?' in hint else 'see docs/configuration.md'}"
    if fault["type"] in ("tuple_type", "too_long", "missing"):
        return f"{key}: expected two numbers, as in [0.1, 0.2], not {value!r}"
    if fault["type"] == "model_type":
        return f"{key}: is a group of keys, so it cannot be {value!r}"
    return f"{key}: {fault['msg'].removeprefix('Value error, ')} (got {value!r})"


def _checked_options(config: Config) -> Tree:
    name, given = config.network.name, config.network.options
    network_class(name)
    if name not in NETWORKS:
        return given
    known, checked = network_options(name), {}
    for key in given.keys() - known.keys():
        raise ClearwayError(f"unknown key 'network.options.{key}'; {suggestion(key, known)}")
    # The defaults are spelt out, so that stored weights do not depend on what they become.
    for key, (kind, default) in known.items():
        try:
            checked[key] = TypeAdapter(kind).validate_python(given.get(key, default))
        except ValidationError as error:
            raise ClearwayError(f"network.options.{key}: {error.errors()[0]['msg']}") from error
    return checked


def _checked_weights(config: Config) -> Tree:
    if config.objective not in OBJECTIVES:
        hint = suggestion(config.objective, OBJECTIVES)
        raise ClearwayError(f"objective: unknown objective '{config.objective}'; {hint}")
    objective = OBJECTIVES[config.objective]
    for key in config.loss.keys() - objective.WEIGHTS.keys():
        raise ClearwayError(f"unknown key 'loss.{key}'; {suggestion(key, objective.WEIGHTS)}")
    if config.train.crop < objective.SMALLEST_CROP:
        raise ClearwayError(f"train.crop: this objective needs {objective.SMALLEST_CROP} or more")
    if objective.TILED and config.train.fresh:
        raise ClearwayError(f"train.fresh: the '{config.objective}' objective needs stored samples")
    return {**objective.WEIGHTS, **config.loss}


def validated(tree: Tree, source: str) -> Config:
    try:
        config = Config.model_validate(tree)
    except ValidationError as error:
        faults = dict.fromkeys(_describe(fault) for fault in error.errors())
        raise ClearwayError(f"recipe {source}: " + "\n  ".join(faults)) from error
    network = config.network.model_copy(update={"options": _checked_options(config)})
    return config.model_copy(update={"network": network, "loss": _checked_weights(config)})
