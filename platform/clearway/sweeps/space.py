"""A sweep's search space: which keys it varies, and the config at each point."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel

from clearway.config.parsing import parse_yaml
from clearway.config.recipes import RECIPES, changed
from clearway.config.schema import Config
from clearway.config.trees import Tree, flatten, is_under
from clearway.runtime import storage
from clearway_models.errors import ClearwayError, suggestion

FORM = re.compile(r"(uniform|log|choice)\((.*)\)", re.DOTALL)
USAGE = "uniform(LOW, HIGH), log(LOW, HIGH) or choice(A, B, ...)"


class Dimension(BaseModel, frozen=True):
    kind: Literal["uniform", "log", "choice"]
    values: list[Any]  # The choices, or the two bounds. Integer bounds give integers.

    def __contains__(self, value: Any) -> bool:
        if self.kind == "choice":
            return value in self.values
        return isinstance(value, int | float) and self.values[0] <= value <= self.values[1]

    def __str__(self) -> str:
        return f"{self.kind}({', '.join(map(str, self.values))})"


def _bounds(kind: str, values: list[Any], whole: bool, source: str) -> list[Any]:
    try:
        low, high = map(float, values)
    except (TypeError, ValueError) as error:
        raise ClearwayError(f"{source}: {kind} takes two numbers, LOW and HIGH") from error
    if not -math.inf < low < high < math.inf:
        raise ClearwayError(f"{source}: LOW must be below HIGH, and both finite")
    if kind == "log" and low <= 0:
        raise ClearwayError(f"{source}: log needs bounds above 0; use uniform")
    if whole and not (low.is_integer() and high.is_integer()):
        raise ClearwayError(f"{source}: this key is a whole number, and so must its bounds be")
    return [int(low), int(high)] if whole else [low, high]


def parse_dimension(key: str, text: Any, whole: bool) -> Dimension:
    source = f"search.{key}"
    if not (isinstance(text, str) and (form := FORM.fullmatch(text.strip()))):
        raise ClearwayError(f"{source}: expected {USAGE}, not {text!r}")
    kind: Any = form[1]
    values = parse_yaml(f"[{form[2]}]", source)
    if kind != "choice":
        return Dimension(kind=kind, values=_bounds(kind, values, whole, source))
    if len(values) < 2 or any(values.count(each) > 1 for each in values):
        raise ClearwayError(f"{source}: choice takes two or more values, all different")
    if any(isinstance(each, dict) for each in values):
        raise ClearwayError(f"{source}: search the keys of a group one by one")
    return Dimension(kind=kind, values=values)


ENDS = ("low", "high")
WHOLE_SPACE = "all"
# Keys and groups that are never searched, with the reason.
FIXED = {
    "validation": "it decides what trials are scored on",
    "data": "it decides what trials are scored on",
    "depth": "it decides what trials are scored on",
    "train.input": "an easier task would score higher",
    "train.target": "an easier task would score higher",
    "train.fresh": "every trial simulates afresh",
    "name": "a sweep registers one model",
}


def _values(config: Config) -> Tree:
    """By dotted key. A range also has the keys of its two ends, as has any key that is unset."""
    flat = flatten(config.model_dump(mode="json"))
    for key, value in list(flat.items()):
        if value is None or (isinstance(value, list) and len(value) == len(ENDS)):
            flat |= {f"{key}.{end}": value and value[at] for at, end in enumerate(ENDS)}
    return flat


@dataclass(frozen=True)
class Space:
    base: Config
    dimensions: dict[str, Dimension]

    def own_point(self) -> Tree:
        """Those of the base config's values that lie within the space."""
        values = _values(self.base)
        return {key: values[key] for key, each in self.dimensions.items() if values[key] in each}

    def config_at(self, point: Mapping[str, Any]) -> Config:
        values, changes = _values(self.base) | dict(point), {}
        for key, value in point.items():
            whole, _, end = key.rpartition(".")
            if end not in ENDS or whole not in values:
                changes[key] = value
                continue
            ends = [values[f"{whole}.{each}"] for each in ENDS]
            if not all(isinstance(each, int | float) for each in ends):
                raise ClearwayError(f"{whole} needs a number at both ends, .low and .high")
            changes[whole] = sorted(ends)
        return changed(self.base, changes)

    def check(self) -> None:
        """Refuse a bound or a choice that no recipe could have, before any trial meets it."""
        corner = {key: each.values[0] for key, each in self.dimensions.items()}
        try:
            for key, dimension in self.dimensions.items():
                for value in dimension.values:
                    self.config_at(corner | {key: value})
        except ClearwayError as error:
            raise ClearwayError(f"search: {error}") from error


def _default_space(config: Config, values: Tree) -> Tree:
    """The objective's space, less the losses and stages that the recipe has turned off."""
    file = str(RECIPES / "spaces" / f"{config.objective}.yaml")
    space = flatten(parse_yaml(storage.read_bytes(file), file))
    off = [key.removesuffix(".share") for key, value in values.items() if value == 0]
    off = [key for key in off if key.rpartition(".")[2] not in ENDS]
    return {key: text for key, text in space.items() if not any(is_under(key, o) for o in off)}


def _parts_of(space: Tree, parts: Sequence[str]) -> Tree:
    chosen: Tree = {}
    for part in parts:
        found = {k: text for k, text in space.items() if part == WHOLE_SPACE or is_under(k, part)}
        if not found:
            hint = suggestion(part, {WHOLE_SPACE, *(key.partition(".")[0] for key in space)})
            raise ClearwayError(f"--space: the default space has no '{part}' to search; {hint}")
        chosen |= found
    return chosen


def _dimension(key: str, text: Any, values: Tree) -> Dimension:
    if key not in values:
        known = (each for each, value in values.items() if value is not None or "." in each)
        raise ClearwayError(f"unknown key 'search.{key}'; {suggestion(key, known)}")
    dimension = parse_dimension(key, text, whole=type(values[key]) is int)
    if isinstance(values[key], list) and dimension.kind != "choice":
        raise ClearwayError(f"search.{key}: this is a range; search {key}.low and {key}.high")
    return dimension


def search_space(config: Config, parts: Sequence[str], fixed: Mapping[str, str]) -> Space:
    """The recipe's `search` with the named `parts` of the default space; else all of that space.

    `fixed` names further keys that this sweep cannot search, with the reason.
    """
    values, asked = _values(config), flatten(config.search)
    fixed = {**FIXED, **fixed}
    for key in asked:
        for group in filter(lambda each: is_under(key, each), fixed):
            raise ClearwayError(f"search.{key}: cannot be searched, as {fixed[group]}")
    default = {
        key: text
        for key, text in _default_space(config, values).items()
        if not any(is_under(key, group) for group in fixed)
    }
    texts = _parts_of(default, parts or ([] if asked else [WHOLE_SPACE])) | asked
    space = Space(config, {key: _dimension(key, text, values) for key, text in texts.items()})
    space.check()
    return space
