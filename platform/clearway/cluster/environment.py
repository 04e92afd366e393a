"""The environment that every Ray which Clearway starts must have. This module imports no Ray."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import clearway_models
from clearway.runtime import storage
from clearway_models.errors import ClearwayError

BOOTSTRAP_FILE = "ray_bootstrap_config.yaml"
# Ray reads most of these when it is first imported.
DEFAULTS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.2",
    "RAY_CHDIR_TO_TRIAL_DIR": "0",  # A relative path means for a worker what it does for its job.
    "RAY_worker_niceness": "0",  # At its default of 15, workers starve on a busy machine.
    "RAY_DATA_DISABLE_PROGRESS_BARS": "1",
    "RAY_DATA_METADATA_PREFETCH_ON_THREAD": "0",  # On, it doubles the wait between two tasks.
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",
    "OMP_WAIT_POLICY": "PASSIVE",  # Threads that spin make a busy machine many times slower.
}
ON_CLUSTER = {"RAY_TRAIN_ENABLE_STATE_TRACKING": "1"}  # Its dashboard then lists training runs.
# What a job's workers take over from its driver. Never credentials: these show in its metadata.
PASSED_ON = (
    *DEFAULTS,
    *ON_CLUSTER,
    "AWS_ENDPOINT_URL",
    "CLEARWAY_OUTAGE_SECONDS",
    "CLEARWAY_PRETRAINED",
)
AUTOSCALING_VARIABLE = "CLEARWAY_AUTOSCALED_GPUS"
LOOPBACK = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Despite its name: bind 127.0.0.1, on Linux too.
    "GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0",
    "NCCL_SOCKET_IFNAME": "lo",
}
PRIVATE = LOOPBACK | {"RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0"}  # No one takes this node away.


def cluster_address() -> str | None:
    """The cluster to join, or None where Clearway starts a Ray of its own."""
    address = os.environ.get("RAY_ADDRESS")
    return address if address and address != "local" else None


def autoscaled_gpus() -> int:
    """How many GPUs the cluster can grow to. Ray tells a driver only of nodes that are running."""
    count = os.environ.get(AUTOSCALING_VARIABLE) or "0"
    if not count.isdecimal():
        raise ClearwayError(f"{AUTOSCALING_VARIABLE}: expected a number of GPUs, not '{count}'")
    return int(count) if cluster_address() else 0


def apply_defaults() -> None:
    for name, value in (DEFAULTS | (ON_CLUSTER if cluster_address() else PRIVATE)).items():
        os.environ.setdefault(name, value)


def code_path() -> str:
    """A PYTHONPATH under which a worker imports the same Clearway as this process."""
    roots = [Path(__file__).parents[2], Path(str(clearway_models.__file__)).parents[1]]
    # Each node unpacks an uploaded working directory in a place of its own, and starts there.
    relative = [root.name for root in roots if root.parent == Path.cwd()]
    inherited = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    return os.pathsep.join(dict.fromkeys(filter(None, [*map(str, roots), *relative, *inherited])))


@contextmanager
def private_home() -> Iterator[dict[str, str]]:
    """Variables for Ray's processes, with a HOME that mirrors the user's but for one file.

    Even with usage statistics off, a head asks cloud metadata addresses where it runs, unless its
    HOME has a bootstrap file. Links keep the user's caches and credentials reachable.
    """
    real = Path.home()
    with TemporaryDirectory(prefix="clearway-ray-") as folder:
        if os.access(real, os.W_OK):
            (real / ".cache").mkdir(exist_ok=True)
        for entry in real.iterdir() if real.is_dir() else ():
            if entry.name not in (BOOTSTRAP_FILE, ".ray"):  # Ray refuses a link for its token.
                Path(folder, entry.name).symlink_to(entry)
        Path(folder, BOOTSTRAP_FILE).write_text("provider: {type: local}\n")
        yield {"HOME": folder, "CLEARWAY_HOME": str(storage.home())}


@contextmanager
def variables(changes: Mapping[str, str]) -> Iterator[None]:
    """Set environment variables for the processes that are started meanwhile."""
    before = {name: os.environ.get(name) for name in changes}
    os.environ.update(changes)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value
