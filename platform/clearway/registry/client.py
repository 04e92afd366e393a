"""The connection to MLflow: the user's server if one is set, else SQLite in Clearway's home."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import mlflow
from filelock import FileLock
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from clearway import storage
from clearway_models.errors import ClearwayError

EXPERIMENT = "clearway"


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{storage.home() / 'mlflow.db'}"


@contextmanager
def mlflow_errors(subject: str) -> Iterator[None]:
    """Turn MLflow's failures into errors that name `subject`."""
    try:
        yield
    except MlflowException as error:
        raise ClearwayError(storage.redact(f"{subject}: {error.message}")) from error


def _setup_lock() -> FileLock:
    # Processes that open a fresh SQLite database together crash in its migrations.
    with storage.naming(str(storage.home())):
        storage.home().mkdir(parents=True, exist_ok=True)
    return FileLock(storage.home() / "mlflow.lock")


def connect() -> MlflowClient:
    """A client. MLflow's module-level functions point at the same store afterwards."""
    uri = tracking_uri()
    preset = "MLFLOW_TRACKING_URI" in os.environ
    mlflow.set_tracking_uri(uri)
    if not preset:
        os.environ.pop("MLFLOW_TRACKING_URI", None)  # MLflow exports it, which would pin the home.
    with _setup_lock(), mlflow_errors(f"MLflow at {uri}"):
        return MlflowClient(uri, uri)


def experiment_id(client: MlflowClient) -> str:
    name = os.environ.get("MLFLOW_EXPERIMENT_NAME", EXPERIMENT)
    with _setup_lock(), mlflow_errors(f"MLflow at {tracking_uri()}"):
        if found := client.get_experiment_by_name(name):
            return found.experiment_id
        # A server chooses its own place for artifacts; a database would use the current folder.
        served = tracking_uri().startswith(("http", "databricks"))
        location = None if served else storage.join(storage.state_root(), "artifacts")
        return client.create_experiment(name, artifact_location=location)
