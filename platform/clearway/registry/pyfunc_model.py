"""What a registered version does under `mlflow.pyfunc.load_model` and `mlflow models serve`."""

from typing import Any

import numpy as np
from mlflow.pyfunc import PythonModel

import clearway
from clearway.registry.pyfunc import WEIGHTS_KEY


class ServedModel(PythonModel):
    def load_context(self, context: Any) -> None:
        self.restorer = clearway.load(context.artifacts[WEIGHTS_KEY])

    def predict(self, context: Any, model_input: np.ndarray, params: Any = None) -> Any:
        return np.stack([self.restorer.restore(each, params["strength"]) for each in model_input])
