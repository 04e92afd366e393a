"""Finds the weights or the classical baseline behind a model's name."""

import os

from clearway.restoration.restorer import Restorer
from clearway.runtime import storage
from clearway_models.errors import ClearwayError, suggestion
from clearway_models.networks.classical import CLASSICAL
from clearway_models.weights import SHIPPED_WEIGHTS, Weights


def read_weights(model: str | os.PathLike[str]) -> Weights:
    """Shipped weights by their network's name, or those in a file at a path or URI."""
    model = os.fspath(model)
    if model in CLASSICAL:
        raise ClearwayError(f"'{model}' is a classical baseline, which has no weights")
    uri = str(SHIPPED_WEIGHTS.get(model, model))
    if not {"/", "."} & set(uri) and not os.path.isfile(uri):
        hint = suggestion(model, [*SHIPPED_WEIGHTS, *CLASSICAL])
        raise ClearwayError(f"'{model}' is neither a model's name nor a weights file; {hint}")
    return Weights.from_bytes(storage.read_bytes(uri), storage.redact(uri))


def load_restorer(model: str | os.PathLike[str], device: str | None = None) -> Restorer:
    baseline = CLASSICAL.get(os.fspath(model))
    return Restorer(baseline() if baseline else read_weights(model).build(), device)
