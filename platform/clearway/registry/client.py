"""The connection to MLflow: the user's server if one is set, else SQLite in Clearway's home."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count

import mlflow
from boto3.exceptions import Boto3Error
from botocore.exceptions import BotoCoreError, ClientError
from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import LifecycleStage, Run
from mlflow.exceptions import MlflowException

from clearway.registry.settings import apply_defaults
from clearway.runtime import storage
from clearway.runtime.outages import causes, is_outage, outlast
from clearway_models.errors import ClearwayError

EXPERIMENT = "clearway"
# Without this tag, an experiment opens on the pages for language models.
TRAINING_VIEW = {"mlflow.experimentKind": "custom_model_development"}
DENIALS = ("UNAUTHENTICATED", "PERMISSION_DENIED", "CUSTOMER_UNAUTHORIZED")


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{storage.home() / 'mlflow.db'}"


def is_served() -> bool:
    return tracking_uri().startswith(("http", "databricks"))


def _cause(error: Exception) -> str:
    if is_outage(error):
        return f"no answer ({[*causes(error)][-1]})"
    if getattr(error, "error_code", None) in DENIALS:
        return "access denied; check MLFLOW_TRACKING_USERNAME and _PASSWORD, or _TOKEN"
    return str(error)


@contextmanager
def mlflow_errors(subject: str) -> Iterator[None]:
    """Turn MLflow's failures into errors that name `subject`."""
    try:
        yield
    except (MlflowException, Boto3Error, BotoCoreError, ClientError, OSError) as error:
        raise ClearwayError(storage.redact(f"{subject}: {_cause(error)}")) from error


def patiently[Result](subject: str, action: Callable[[], Result]) -> Result:
    """Run `action`, which must be safe to repeat, through an outage of a server that was up."""
    with mlflow_errors(subject):
        return outlast(storage.redact(f"MLflow at {tracking_uri()}"), action)


def _setup_lock() -> FileLock:
    # Processes that open a fresh SQLite database together crash in its migrations.
    with storage.naming(str(storage.home())):
        storage.home().mkdir(parents=True, exist_ok=True)
    return FileLock(storage.home() / "mlflow.lock")


def open_client() -> MlflowClient:
    """A client that leaves MLflow's own state alone, as a call from another's program must."""
    uri = tracking_uri()
    with _setup_lock(), mlflow_errors(f"MLflow at {uri}"):
        return MlflowClient(uri, uri)


def connect() -> MlflowClient:
    """A command's client. MLflow's module-level functions point at the same store afterwards."""
    apply_defaults()
    preset = "MLFLOW_TRACKING_URI" in os.environ
    mlflow.set_tracking_uri(tracking_uri())
    if not preset:
        os.environ.pop("MLFLOW_TRACKING_URI", None)  # MLflow exports it, which would pin the home.
    return open_client()


def experiment_id(client: MlflowClient) -> str:
    """A deleted experiment keeps its name and stays deleted, so NAME-2 follows it, and so on."""
    wanted = os.environ.get("MLFLOW_EXPERIMENT_NAME", EXPERIMENT)

    def find_or_create() -> str:
        name, numbers = wanted, count(2)
        while found := client.get_experiment_by_name(name):
            if found.lifecycle_stage == LifecycleStage.ACTIVE:
                return found.experiment_id
            name = f"{wanted}-{next(numbers)}"
        # A server chooses its own place for artifacts; a database would use the current folder.
        location = None if is_served() else storage.join(storage.state_root(), "artifacts")
        return client.create_experiment(name, location, TRAINING_VIEW)

    with _setup_lock():
        return patiently(f"MLflow at {tracking_uri()}", find_or_create)


def find_run(client: MlflowClient, run_id: str | None) -> Run | None:
    try:
        return client.get_run(run_id) if run_id else None
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        return None
