"""What a registered version does under `mlflow.pyfunc.load_model` and `mlflow models serve`."""

import base64
import json
import threading
from typing import Any

import numpy as np
from mlflow.exceptions import MlflowException
from mlflow.protos.databricks_pb2 import INVALID_PARAMETER_VALUE
from mlflow.pyfunc import PythonModel, PythonModelContext

import clearway
from clearway.media import photos
from clearway.registry.versions import WEIGHTS_KEY
from clearway.serving.request import as_arrays, decoded, items_of
from clearway_models.errors import ClearwayError


class Refusal(MlflowException, ClearwayError):
    """HTTP 400 with the cause. MLflow hides the text of any other kind of exception."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause, INVALID_PARAMETER_VALUE)
        self.cause = cause

    def serialize_as_json(self) -> str:
        # By now the server has put the whole request, megabytes of it, in front of `message`.
        return json.dumps({"error_code": self.error_code, "message": self.cause})


class ServedModel(PythonModel):
    """Answers in kind: arrays with arrays, files' bytes with bytes, and base64 with base64."""

    def load_context(self, context: PythonModelContext) -> None:
        self.restorer = clearway.load(context.artifacts[WEIGHTS_KEY])
        # The server gives each request a thread. One at a time keeps memory within the limit's.
        self.turn = threading.Lock()

    def predict(self, context: Any, model_input: np.ndarray, params: Any = None) -> Any:
        strength = (params or {}).get("strength", 1.0)
        try:
            with self.turn:
                return self._restore(items_of(model_input), strength)
        except ClearwayError as error:
            raise Refusal(str(error)) from None

    def _restore(self, items: Any, strength: float) -> Any:
        if not isinstance(items[0], str | bytes):
            restored = [self.restorer.restore(each, strength) for each in as_arrays(items)]
            stacked = isinstance(items, np.ndarray) and items.dtype != object
            return np.stack(restored) if stacked else restored
        files = [
            photos.encode_photo(photo.with_pixels(self.restorer.restore(photo.pixels, strength)))
            for photo in decoded(items)
        ]
        return [base64.b64encode(f).decode() for f in files] if isinstance(items[0], str) else files
