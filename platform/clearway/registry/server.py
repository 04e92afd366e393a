"""MLflow's own server over Clearway's store. Run as a module, it is that server's parent."""

import os
import signal
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from clearway.registry.client import (
    TRAINING_VIEW,
    connect,
    experiment_id,
    is_served,
    mlflow_errors,
    tracking_uri,
)
from clearway.runtime import storage
from clearway.runtime.children import start_child, when_parent_ends

SETTINGS = {
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",  # Its job runners take 3 GB.
    "MLFLOW_MODEL_CATALOG_URI": "",  # Else it fetches a list of language models from GitHub.
}


def _listening(host: str, port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((host, port)) == 0


@contextmanager
def mlflow_server(host: str, port: int) -> Iterator[tuple[str, Callable[[], object]]]:
    """Yields the address, and a call that blocks while all is well. Port 0 is any free one."""
    if is_served():
        yield storage.redact(tracking_uri()), threading.Event().wait
        return
    with storage.naming(f"--mlflow-port {port}"), socket.create_server((host, port)) as listener:
        port = listener.getsockname()[1]
    client = connect()  # Makes the database, under the lock that a first run also takes.
    with mlflow_errors(f"MLflow at {tracking_uri()}"):
        for tag in TRAINING_VIEW.items():  # An earlier release's experiment may lack it.
            client.set_experiment_tag(experiment_id(client), *tag)
    options = [f"--host={host}", f"--port={port}", "--workers=1", "--no-serve-artifacts"]
    options += [f"--default-artifact-root={storage.join(storage.state_root(), 'artifacts')}"]
    # The store goes by the environment, since it may hold a password and arguments are public.
    environment = SETTINGS | os.environ | {"MLFLOW_BACKEND_STORE_URI": tracking_uri()}
    with start_child("MLflow's server", __name__, options, environment) as server:
        server.wait_until(lambda: _listening(host, port))
        yield f"http://{host}:{port}", server.watch


def _serve() -> None:
    from mlflow.cli import server

    when_parent_ends(lambda: os.killpg(0, signal.SIGTERM))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        server(sys.argv[1:])
    finally:
        with suppress(ChildProcessError):
            os.wait()  # For uvicorn, which holds the port.


if __name__ == "__main__":
    _serve()
