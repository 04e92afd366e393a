"""The command line."""

from clearway.registry.settings import apply_defaults

apply_defaults()
