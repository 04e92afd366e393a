import os
import signal
from contextlib import suppress
from typing import Annotated
from urllib.parse import urlsplit

import typer

from clearway.cli.output import JsonFlag, emit
from clearway.runtime.storage import join, redact

HOST = "127.0.0.1"
RAY_DASHBOARD_PORT = 8265
READY = """\
MLflow  {runs}  runs, curves, pictures and models
Optuna  {optuna}  sweeps
Ray     {ray}  jobs and machines, while a cluster is up (see `clearway cluster`)
Ctrl-C stops."""

Port = Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")]


def _ray_dashboard() -> str:
    address = os.environ.get("RAY_API_SERVER_ADDRESS") or os.environ.get("RAY_ADDRESS") or ""
    if address.startswith("http"):
        return redact(address)
    head = urlsplit(f"//{address.rpartition('://')[2]}").netloc.rpartition(":")[0]
    return f"http://{head or HOST}:{RAY_DASHBOARD_PORT}"


def command(mlflow_port: Port = 5000, optuna_port: Port = 8080, as_json: JsonFlag = False) -> None:
    """Serve the MLflow and Optuna dashboards on this machine until Ctrl-C."""
    from clearway.registry.client import connect, experiment_id
    from clearway.registry.markdown import runs_page
    from clearway.registry.server import mlflow_server
    from clearway.sweeps.dashboard import optuna_server
    from clearway.workflows.watchdog import close_abandoned_runs

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        suppress(KeyboardInterrupt),
        optuna_server(HOST, optuna_port) as optuna,
        mlflow_server(HOST, mlflow_port) as (mlflow, watch),
    ):
        close_abandoned_runs()
        runs = join(mlflow, runs_page(experiment_id(connect())))
        result = {"mlflow": mlflow, "runs": runs, "optuna": optuna, "ray": _ray_dashboard()}
        emit(result, READY.format(**result), as_json)
        watch()
