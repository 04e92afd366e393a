"""Any MODEL, whether registered or not. MLflow is imported only for a registered one."""

import os

from clearway.registry.settings import borrowed_environment
from clearway.restoration.foreign import is_foreign, load_foreign
from clearway.restoration.loading import load_restorer, read_weights
from clearway.restoration.restorer import Restorer
from clearway.runtime import storage
from clearway_models.errors import ClearwayError
from clearway_models.weights import Weights


def _is_registered(model: str | os.PathLike[str]) -> bool:
    return os.fspath(model).startswith("models:")


def load_weights(model: str | os.PathLike[str]) -> Weights:
    if not _is_registered(model):
        if is_foreign(uri := os.fspath(model)):
            raise ClearwayError(
                f"{storage.label(uri)}: an ONNX file or a described model can be restored with "
                "and scored, but this needs Clearway's own weights"
            )
        return read_weights(model)
    with borrowed_environment():
        from clearway.registry.versions import registered_weights

        return registered_weights(os.fspath(model))


def load_model(model: str | os.PathLike[str], device: str | None = None) -> Restorer:
    if _is_registered(model):
        return Restorer(load_weights(model).build(), device)
    if is_foreign(uri := os.fspath(model)):
        return Restorer(load_foreign(uri), device)
    return load_restorer(model, device)
