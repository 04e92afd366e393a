"""Writes weights as an MLflow model: code and safetensors, with no pickle."""

import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import mlflow.pyfunc
from mlflow.models import ModelSignature
from mlflow.types import ParamSchema, ParamSpec

WEIGHTS_KEY = "weights"
WEIGHTS_ARTIFACT = "artifacts/weights.safetensors"
# MLflow stores this in each model, so it names only the public entry point.
MODEL_CODE = """\
from mlflow.models import set_model

from clearway.serving import ServedModel

set_model(ServedModel())
"""
# Clearway itself is left out: pip would look for that name on PyPI, where it is not ours.
REQUIREMENTS = ["mlflow>=3.19,<4", "numpy", "safetensors", "torch>=2.11"]
# An input schema admits either arrays or strings, never both, so the model checks its own input.
SIGNATURE = ModelSignature(params=ParamSchema([ParamSpec("strength", "double", 1.0)]))


def save_pyfunc(folder: Path, weights: bytes) -> None:
    """Fill `folder`, which must be missing or empty. The weights go to `WEIGHTS_ARTIFACT`."""
    with TemporaryDirectory() as scratch, warnings.catch_warnings():
        # An example would be run through the model at every save, and fix the input's type.
        warnings.filterwarnings("ignore", ".*An input example was not provided")
        staged = Path(scratch, Path(WEIGHTS_ARTIFACT).name)
        staged.write_bytes(weights)
        (code := Path(scratch, "pyfunc_code.py")).write_text(MODEL_CODE)
        mlflow.pyfunc.save_model(
            str(folder),
            python_model=str(code),
            artifacts={WEIGHTS_KEY: str(staged)},
            signature=SIGNATURE,
            pip_requirements=REQUIREMENTS,
        )
