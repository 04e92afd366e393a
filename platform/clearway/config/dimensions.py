"""The values that a sweep may give one key: `uniform(a, b)`, `log(a, b)` or `choice(a, b, ...)`."""

import math
import re
from typing import Any, Literal

from pydantic import BaseModel

from clearway.config.parsing import parse_yaml
from clearway_models.errors import ClearwayError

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
