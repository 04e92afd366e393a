"""Strict, typed configuration: defaults, then a recipe, then `dotted.key=value`."""
