"""A Ray head on this machine for `ray job submit`: on loopback, behind Ray's token."""

import os
import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from joblib import cpu_count

from clearway.cluster.environment import DEFAULTS, LOOPBACK, private_home
from clearway.runtime import scratch, storage
from clearway.runtime.children import Child, start_child
from clearway_models.errors import ClearwayError

HOST = "127.0.0.1"
# `ray job submit` on Linux swaps 127.0.0.1 for the machine's outward address, where nothing
# listens. It leaves this spelling of the same address alone.
HOST_FOR_CLIENTS = f"[::ffff:{HOST}]"
READY = "This command will now block forever"
NODE_SETTINGS = {
    "RAY_AUTH_MODE": "token",
    "RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S": "0",
    "RAY_JOB_STOP_WAIT_TIME_S": "120",  # `ray job stop` leaves time for a checkpoint.
    "PYTHONUNBUFFERED": "1",
}
SCRIPTS = Path(sys.executable).parent


def _token() -> str:
    """The one that Ray's own commands use. It is made if this user has none."""
    command = [sys.executable, "-m", "ray.scripts.scripts", "get-auth-token", "--generate"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise ClearwayError(f"cannot get Ray's token: {done.stderr.strip().splitlines()[-1]}")
    return done.stdout.strip()


def _address_file() -> Path:
    """Where Ray's own commands look for the cluster that was started last."""
    usual = os.environ.get("TMPDIR", "/tmp") if sys.platform == "linux" else "/tmp"
    return Path(os.environ.get("RAY_TMPDIR", usual), "ray", "ray_current_cluster")


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return listener.getsockname()[1]


def _require_free(option: str, port: int) -> None:
    with storage.naming(f"{option} {port}"):
        socket.create_server((HOST, port)).close()


@contextmanager
def _node(arguments: Sequence[str]) -> Iterator[Child]:
    """`ray start ARGUMENTS`, from when it is ready until the context or this process ends."""
    with private_home() as home, scratch.owning(home["HOME"]):
        environment = DEFAULTS | NODE_SETTINGS | os.environ | LOOPBACK | home
        environment["RAY_AUTH_TOKEN"] = _token()
        # A job's `python` is this one, whether or not its virtual environment is active.
        environment["PATH"] = os.pathsep.join([str(SCRIPTS), *os.get_exec_path()])
        environment.pop("RAY_ADDRESS", None)
        with start_child("Ray", "clearway.cluster.node", arguments, environment) as node:
            node.wait_until(lambda: READY in node.said())
            yield node


@contextmanager
def local_head(port: int, dashboard_port: int, cpus: int | None = None) -> Iterator[Child]:
    """Jobs that upload no working directory run in the current folder."""
    _require_free("--port", port)
    _require_free("--dashboard-port", dashboard_port)
    if port == dashboard_port:
        raise ClearwayError(f"--port and --dashboard-port are both {port}")
    arguments = ["--head", f"--port={port}", f"--dashboard-port={dashboard_port}"]
    arguments += ["--include-dashboard=true", f"--ray-client-server-port={free_port()}"]
    arguments += [f"--num-cpus={cpus or cpu_count()}"]
    announcement, address = _address_file(), f"{HOST_FOR_CLIENTS}:{port}"
    with _node(arguments) as head:
        announcement.write_text(address)
        try:
            yield head
        finally:
            if announcement.exists() and announcement.read_text() == address:
                announcement.unlink()
