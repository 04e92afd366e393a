"""Tells kinds of MODEL apart by name. This module imports no MLflow."""

import os

SHIPPED = "default"


def is_registered(model: str | os.PathLike[str]) -> bool:
    return os.fspath(model).startswith("models:")
