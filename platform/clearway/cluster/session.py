"""Starts a private Ray, or joins the cluster at RAY_ADDRESS."""

import logging
import os
import secrets
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from functools import cache, partial
from pathlib import Path
from typing import Any

import ray
import ray.data  # It sets its own log level when first imported.
from joblib import cpu_count

from clearway.cluster.environment import (
    PASSED_ON,
    autoscaled_gpus,
    cluster_address,
    code_path,
    private_home,
    variables,
)
from clearway.cluster.head import free_port
from clearway.runtime import scratch, storage
from clearway_models.errors import ClearwayError

LOG_VARIABLE = "CLEARWAY_RAY_LOGS"
_dashboard: str | None = None  # That of the cluster which was joined last.


@cache  # Ray reads its token once in a process.
def _private_token() -> str:
    return secrets.token_hex(32)


def _start(stack: ExitStack, dashboard: bool) -> None:
    global _dashboard
    _dashboard = None
    verbose = bool(os.environ.get(LOG_VARIABLE))
    level = logging.INFO if verbose else logging.ERROR
    init = partial(ray.init, log_to_driver=verbose, logging_level=level)
    stack.enter_context(redirect_stdout(sys.stderr))  # Ray prints its warnings to stdout.
    if not verbose:
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        warnings.filterwarnings("ignore", module="ray")
    if address := cluster_address():
        shared = {name: os.environ[name] for name in PASSED_ON if name in os.environ}
        shared["PYTHONPATH"] = code_path()
        try:
            with variables({"RAY_OVERRIDE_JOB_RUNTIME_ENV": "1"}):
                started: Any = init(address, runtime_env={"env_vars": shared})
        except (ConnectionError, ValueError, ray.exceptions.RayError) as error:
            raise ClearwayError(f"RAY_ADDRESS: cannot join {address}: {error}") from error
        _dashboard = started.dashboard_url
    else:
        own = {"PYTHONPATH": code_path(), "RAY_AUTH_TOKEN": _private_token()}
        home = stack.enter_context(private_home())
        stack.enter_context(scratch.owning(home["HOME"]))
        with variables(home | own):
            port = free_port() if dashboard else None
            started = init(
                "local", num_cpus=cpu_count(), include_dashboard=dashboard, dashboard_port=port
            )
        if not verbose:  # Ray itself never removes its logs and spilled objects.
            stack.enter_context(scratch.owning(started.address_info["session_dir"]))
    stack.callback(ray.shutdown)


@contextmanager
def ray_session(dashboard: bool = False) -> Iterator[None]:
    """Ray, for as long as the outermost session lasts. A private one has a dashboard on request."""
    with ExitStack() as stack:
        if not ray.is_initialized():
            _start(stack, dashboard)
        yield


def job_page() -> str | None:
    """This job in the dashboard of the cluster that it joined."""
    if not (_dashboard and ray.is_initialized()):
        return None
    return f"http://{_dashboard}/#/jobs/{ray.get_runtime_context().get_job_id()}"


def cluster_resources() -> dict[str, float]:
    return ray.cluster_resources()


def require_shared(*uris: str) -> None:
    """Refuse a local path when there are nodes that may not see it."""
    several = sum(node["Alive"] for node in ray.nodes()) > 1 or autoscaled_gpus()
    if several and not os.environ.get("CLEARWAY_SHARED_DISK"):
        for uri in filter(storage.is_local, uris):
            raise ClearwayError(
                f"{uri} is on one node's disk, and the cluster has several. Use s3:// URIs "
                "(CLEARWAY_STORAGE for runs), or set CLEARWAY_SHARED_DISK=1 if all nodes mount it"
            )


def require_lasting(uri: str) -> None:
    """Refuse to write into a job's uploaded working directory, which Ray deletes."""
    uploaded = ray.get_runtime_context().runtime_env.get("working_dir")
    if uploaded and storage.is_local(uri) and Path(uri).is_relative_to(Path.cwd()):
        raise ClearwayError(
            f"{os.path.relpath(uri)} is inside the job's --working-dir, which Ray deletes "
            "afterwards; give an absolute path or a URI"
        )
