"""Reads a recipe and the overrides typed after it."""

import re
from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import Any

import yaml

from clearway.config.checks import validated
from clearway.config.parsing import MAX_DEPTH, parse_yaml
from clearway.config.schema import Config
from clearway.config.trees import Tree, flatten, merge
from clearway.runtime import storage
from clearway_models.errors import ClearwayError, suggestion

RECIPES = Path(__file__).parent.parent / "recipes"
MAX_RECIPE_BYTES = 100_000
EXPONENT = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)[eE][-+]?\d{1,2}")


def recipe_names() -> list[str]:
    return sorted(path.stem for path in RECIPES.glob("*.yaml"))


def _locate(recipe: str) -> str:
    if recipe in recipe_names():
        return str(RECIPES / f"{recipe}.yaml")
    if not {"/", "."} & set(recipe):
        raise ClearwayError(f"unknown recipe '{recipe}'; {suggestion(recipe, recipe_names())}")
    return recipe


def _with_numbers(value: Any) -> Any:
    """PyYAML takes `1e3` and `2e-4` for text."""
    if isinstance(value, dict):
        return {key: each if key == "name" else _with_numbers(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_with_numbers(each) for each in value]
    if isinstance(value, str) and EXPONENT.fullmatch(value):
        number = float(value)
        return int(number) if number.is_integer() else number
    return value


def _name_from(uri: str) -> str:
    """A file's name, less whatever a model's name cannot hold."""
    stem = PurePath(storage.without_query(uri)).stem.replace(" ", "-")
    return re.sub(r"[^\w.-]", "", stem).lstrip("._-")[:100] or "recipe"


def _layer(base: Tree, changes: Tree) -> Tree:
    """Another network or objective starts without the options or weights of the last."""
    old, new = flatten(base), flatten(changes)
    if new.get("network.name", old.get("network.name")) != old.get("network.name"):
        base = {**base, "network": {}}
    if new.get("objective", old.get("objective")) != old.get("objective"):
        base = {**base, "loss": {}}
    if "train.epochs" in new and "train.steps" not in new:
        base = merge(base, {"train.steps": None})  # The later of the two lengths counts.
    return merge(base, _with_numbers(changes))


def read_recipe(recipe: str, base: str = "default") -> Tree:
    """A recipe's settings over those of the shipped recipe that it `extends`, or of `base`."""
    uri = _locate(recipe)
    text = storage.read_bytes(uri)
    if len(text) > MAX_RECIPE_BYTES:
        raise ClearwayError(f"{recipe}: a recipe is at most {MAX_RECIPE_BYTES:,} bytes")
    tree = parse_yaml(text, recipe)
    if not isinstance(tree, dict):
        raise ClearwayError(f"{recipe}: a recipe is a YAML mapping of keys to values")
    parent = tree.pop("extends", base)
    if parent is not None and parent not in recipe_names():
        hint = suggestion(str(parent), recipe_names())
        raise ClearwayError(f"{recipe}: extends: '{parent}' is not a shipped recipe; {hint}")
    return _layer(read_recipe(parent) if parent else {}, {"name": _name_from(uri), **tree})


def split_arguments(arguments: Sequence[str]) -> tuple[str | None, list[str]]:
    """The recipe, if one is named, and the `key=value` overrides."""
    overrides = [each for each in arguments if "=" in each and "/" not in each.partition("=")[0]]
    named = [each for each in arguments if each not in overrides]
    if len(named) > 1:
        raise ClearwayError(
            f"expected one recipe, then key=value without spaces, but got: {' '.join(named)}"
        )
    return (named[0] if named else None), overrides


def parse_overrides(overrides: Sequence[str]) -> Tree:
    changes: Tree = {}
    for override in overrides:
        key, _, value = override.partition("=")
        if key.count(".") > MAX_DEPTH:
            raise ClearwayError(f"{key[:40]}...: nested more than {MAX_DEPTH} deep")
        changes = merge(changes, {key.strip(): parse_yaml(value, key)})
    return changes


def load_config(
    recipe: str | None = None, overrides: Sequence[str] = (), base: str = "default"
) -> Config:
    changes = parse_overrides(overrides)
    return validated(_layer(read_recipe(recipe or base, base), changes), recipe or base)


def changed(config: Config, changes: Tree) -> Config:
    """`config` with other values for some dotted keys, checked as a recipe is."""
    tree = config.model_dump(mode="json") | {"search": config.search}
    tree["adapt"] = config.adapt.model_dump()
    # The check of depth maps must still know whether the user stated their kind.
    tree["depth"] = config.depth.model_dump(exclude_unset=True)
    return validated(_layer(tree, changes), config.name)


def as_recipe(config: Config) -> str:
    """YAML that gives this very config again, whatever the shipped recipes become."""
    tree = {"extends": None, **config.model_dump(mode="json")}
    return yaml.safe_dump(tree, sort_keys=False, default_flow_style=None)
