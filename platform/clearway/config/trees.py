"""Nested settings as plain mappings, and their dotted keys."""

from collections.abc import Mapping
from typing import Any

Tree = dict[str, Any]


def flatten(tree: Mapping[str, Any], prefix: str = "") -> Tree:
    flat: Tree = {}
    for key, value in tree.items():
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def is_under(key: str, group: str) -> bool:
    return f"{key}.".startswith(f"{group}.")


def merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> Tree:
    """`base` with `changes`, whose keys may be nested, dotted or both."""
    merged = dict(base)
    for dotted, value in changes.items():
        key, _, rest = str(dotted).partition(".")
        if rest or isinstance(value, Mapping):
            below = merged[key] if isinstance(merged.get(key), Mapping) else {}
            merged[key] = merge(below, {rest: value} if rest else value)
        elif value is not None or not isinstance(merged.get(key), Mapping):
            merged[key] = value  # A heading with nothing under it changes nothing.
    return merged


def differences(stored: Mapping[str, Any], given: Mapping[str, Any]) -> list[str]:
    """A phrase for each key whose value differs."""
    old, new = flatten(stored), flatten(given)
    changed = sorted(key for key in old.keys() | new.keys() if old.get(key) != new.get(key))
    return [f"{key} (was {old.get(key)}, now {new.get(key)})" for key in changed]
