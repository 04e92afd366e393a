"""MLflow's own server over Clearway's store. Run as a module, it is that server's parent."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from tempfile import TemporaryFile

from clearway import storage
from clearway.registry.client import connect, experiment_id, mlflow_errors, tracking_uri
from clearway_models.errors import ClearwayError

# Without this tag, an experiment opens on the pages for language models.
TRAINING_VIEW = ("mlflow.experimentKind", "custom_model_development")
SETTINGS = {
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",  # Its job runners take 3 GB.
    "MLFLOW_MODEL_CATALOG_URI": "",  # Else it fetches a list of language models from GitHub.
}


def _listening(host: str, port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((host, port)) == 0


@contextmanager
def mlflow_server(host: str, port: int) -> Iterator[tuple[str, Callable[[], None]]]:
    """Yields the address, and a call that blocks while all is well. Port 0 is any free one."""
    if tracking_uri().startswith(("http", "databricks")):
        yield storage.redact(tracking_uri()), signal.pause
        return
    with storage.naming(f"--mlflow-port {port}"), socket.create_server((host, port)) as listener:
        port = listener.getsockname()[1]
    client = connect()  # Makes the database, under the lock that a first run also takes.
    with mlflow_errors(f"MLflow at {tracking_uri()}"):
        client.set_experiment_tag(experiment_id(client), *TRAINING_VIEW)
    options = [f"--host={host}", f"--port={port}", "--workers=1", "--no-serve-artifacts"]
    options += [f"--default-artifact-root={storage.join(storage.state_root(), 'artifacts')}"]
    # The store goes by the environment, since it may hold a password and arguments are public.
    environment = SETTINGS | os.environ | {"MLFLOW_BACKEND_STORE_URI": tracking_uri()}
    command = [sys.executable, "-m", __name__, *options]
    with (
        TemporaryFile() as log,
        subprocess.Popen(
            command,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            start_new_session=True,
        ) as server,
    ):

        def watch() -> None:
            server.wait()
            log.seek(0)
            cause = log.read().decode(errors="replace").strip().rpartition("\n")[2]
            raise ClearwayError(f"MLflow's server stopped: {cause}")

        while not _listening(host, port):
            if server.poll() is not None:
                watch()
            time.sleep(0.1)
        yield f"http://{host}:{port}", watch


def _stop_group_at_end_of_input() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.killpg(0, signal.SIGTERM)


def _serve() -> None:
    """Until standard input closes, so that not even SIGKILL on `ui` leaves a server behind."""
    from mlflow.cli import server

    threading.Thread(target=_stop_group_at_end_of_input, daemon=True).start()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        server(sys.argv[1:])
    finally:
        with suppress(ChildProcessError):
            os.wait()  # For uvicorn, which holds the port.


if __name__ == "__main__":
    _serve()
