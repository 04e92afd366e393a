"""Weights as versions of a registered model."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import mlflow.artifacts
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from clearway.registry.catalog import Version, find_version
from clearway.registry.client import connect, mlflow_errors, open_client, patiently, tracking_uri
from clearway.registry.pyfunc import WEIGHTS_ARTIFACT, save_pyfunc
from clearway_models.errors import ClearwayError
from clearway_models.weights import Weights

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
        source = f"{client.get_run(run_id).info.artifact_uri}/{MODEL_FOLDER}"
        return f"models:/{name}/{client.create_model_version(name, source, run_id, tags).version}"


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
