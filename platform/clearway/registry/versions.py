"""Weights as versions of a registered model: code and safetensors, with no pickle."""

import hashlib
import warnings
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import mlflow.artifacts
import mlflow.pyfunc
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from mlflow.models import ModelSignature
from mlflow.types import ParamSchema, ParamSpec
from mlflow.utils.mlflow_tags import MLFLOW_RUN_NOTE

from clearway.registry.catalog import Version, find_version
from clearway.registry.client import (
    connect,
    mlflow_errors,
    open_client,
    patiently,
    tracking_uri,
)
from clearway.registry.markdown import run_link
from clearway_models.errors import ClearwayError
from clearway_models.weights import Weights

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


MODEL_FOLDER = "model"
WEIGHTS_TAG = "clearway.weights"  # Their SHA-256.


def register(name: str, weights: bytes, run_id: str, tags: Mapping[str, str] | None = None) -> str:
    """Store `weights` with their run as the next version of `name`. A run gets one version."""
    tagged = {WEIGHTS_TAG: hashlib.sha256(weights).hexdigest(), **(tags or {})}
    return patiently(f"registering '{name}'", lambda: _register(name, weights, run_id, tagged))


def _register(name: str, weights: bytes, run_id: str, tags: dict[str, str]) -> str:
    client = connect()
    with TemporaryDirectory() as scratch:
        for version in client.search_model_versions(f"run_id = '{run_id}'"):
            if version.name == name:
                return f"models:/{name}/{version.version}"
        save_pyfunc(Path(scratch, MODEL_FOLDER), weights)
        client.log_artifacts(run_id, str(Path(scratch, MODEL_FOLDER)), MODEL_FOLDER)
        with suppress(MlflowException):  # It exists; any other fault comes back in the next call.
            client.create_registered_model(name)
        run = client.get_run(run_id)
        story = f"From the run {run_link(run.info.run_name, run)}.\n\n"
        story += run.data.tags.get(MLFLOW_RUN_NOTE, "")
        source = f"{run.info.artifact_uri}/{MODEL_FOLDER}"
        version = client.create_model_version(name, source, run_id, tags, description=story.strip())
        return f"models:/{name}/{version.version}"


def versions_holding(client: MlflowClient, weights: bytes) -> list[Version]:
    query = f"tags.`{WEIGHTS_TAG}` = '{hashlib.sha256(weights).hexdigest()}'"
    with mlflow_errors("the model registry"):
        return sorted(Version(v.name, int(v.version)) for v in client.search_model_versions(query))


def registered_weights(model: str) -> Weights:
    """The weights of `models:/NAME/VERSION` or `models:/NAME@ALIAS`. No stored code is run."""
    version = find_version(model)
    with mlflow_errors(model), TemporaryDirectory() as scratch:
        folder = open_client().get_model_version_download_uri(version.name, str(version.number))
        uri = f"{folder}/{WEIGHTS_ARTIFACT}"
        try:
            file = mlflow.artifacts.download_artifacts(
                uri, dst_path=scratch, tracking_uri=tracking_uri(), registry_uri=tracking_uri()
            )
        except OSError as error:
            raise ClearwayError(f"{model}: cannot fetch its weights ({error})") from error
        return Weights.from_bytes(Path(file).read_bytes(), model)
