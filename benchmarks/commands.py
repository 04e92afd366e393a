"""Runs and times whole commands, start-up included."""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from clearway.runtime.timing import median_ms
from clearway.workflows.bench.measure import Row, Settings, isolated, resident_mb
from clearway.workflows.bench.samples import write_pictures
from clearway_models.errors import ClearwayError

# A benchmark keeps off the user's cluster, store and registry.
PRIVATE = ("RAY_ADDRESS", "CLEARWAY_STORAGE", "MLFLOW_TRACKING_URI")


class Finished(NamedTuple):
    result: dict[str, Any]
    milliseconds: float
    peak_mb: float  # Of the command's own process, or a larger one that it waited for.


def run_python(arguments: Sequence[str], home: str) -> str:
    """What it printed. It is the code that this process runs, which need not be installed."""
    environment = {name: value for name, value in os.environ.items() if name not in PRIVATE}
    environment |= {"PYTHONPATH": os.pathsep.join(sys.path), "CLEARWAY_HOME": home}
    done = subprocess.run([sys.executable, *arguments], capture_output=True, env=environment)
    if done.returncode:
        cause = done.stderr.decode(errors="replace")
        raise ClearwayError(f"python {' '.join(arguments)} failed: {cause}")
    return done.stdout.decode()


def children_peak_mb() -> float:
    return resident_mb(resource.getrusage(resource.RUSAGE_CHILDREN))


def _finish(arguments: Sequence[str], home: str) -> Finished:
    started = time.perf_counter()
    printed = run_python(arguments, home)
    return Finished(json.loads(printed), 1000 * (time.perf_counter() - started), children_peak_mb())


def time_module(module: str, arguments: Sequence[object], home: str) -> Finished:
    """One run of a module that prints a JSON object."""
    return isolated(_finish, ["-m", module, *map(str, arguments)], home)


def time_python(subject: str, case: str, arguments: list[str], home: str, seconds: float) -> Row:
    timing = median_ms(lambda: run_python(arguments, home), seconds)
    return Row(subject, case, *timing, children_peak_mb())


def startup_rows(settings: Settings) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        common = folder, settings.seconds
        yield (floor := isolated(time_python, "import torch", "", ["-c", "import torch"], *common))
        size, photo = settings.sizes[0], f"{folder}/0.jpg"
        write_pictures(folder, [size])
        options = ["-o", f"{folder}/clear.jpg", "--overwrite", "--device", settings.device]
        for case, arguments in (("", ["--help"]), (str(size), ["restore", photo, *options])):
            subject, python = f"clearway {arguments[0]}", ["-m", "clearway", *arguments]
            row = isolated(time_python, subject, case, python, *common)
            yield replace(row, notes={"times import torch": row.milliseconds / floor.milliseconds})
