"""MLflow's settings, which it takes only from the environment. This module imports no MLflow."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

FOR_CALLS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_ALLOW_PICKLE_DESERIALIZATION": "false",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    # MLflow would retry a mistyped address for four minutes. `patiently` is for real outages.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
}
# MLflow sets its logger from this once, so in another's program it could not be taken back.
FOR_COMMANDS = FOR_CALLS | {"MLFLOW_LOGGING_LEVEL": "ERROR"}

_borrowing = threading.RLock()


def apply_defaults() -> None:
    """For a process that is Clearway's own, before it imports MLflow."""
    for name, value in FOR_COMMANDS.items():
        os.environ.setdefault(name, value)


@contextmanager
def borrowed_environment() -> Iterator[None]:
    """For a call from another's program, whose variables are afterwards as they were."""
    with _borrowing:
        added = {name: value for name, value in FOR_CALLS.items() if name not in os.environ}
        os.environ.update(added)
        try:
            yield
        finally:
            for name in added:
                os.environ.pop(name, None)
