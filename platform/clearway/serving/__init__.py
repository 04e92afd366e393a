"""Live cameras and HTTP, and `ServedModel`, which the code of every registered version imports."""

from typing import Any


def __getattr__(name: str) -> Any:
    if name != "ServedModel":
        raise AttributeError(name)
    from clearway.serving.model import ServedModel  # It needs MLflow, and cameras do not.

    return ServedModel
