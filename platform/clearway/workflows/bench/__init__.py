"""Times a model on the paths that users call.

To add a suite, write a function from `Settings` to `Row`s in a module here, and name it in SUITES.
"""

import pkgutil
from collections.abc import Iterator, Sequence
from typing import Any

from clearway.runtime.timing import Size
from clearway.workflows.bench.measure import Row, Settings, describe, isolated
from clearway_models.errors import ClearwayError, suggestion

SUITES = {
    "network": ("frames:rows_on_device", "a uint8 frame that is already on the device"),
    "array": ("frames:rows", "a uint8 array in and out"),
    "folder": ("folder:rows", "a folder of mixed-size JPEGs, and each stage of it alone"),
    "video": ("video:rows", "a clip from file to file, beside its codecs alone"),
    "cameras": ("cameras:rows", "how many cameras `serve` carries, and with what delay"),
}
IN_THE_REPOSITORY = ("training", "startup", "simulation", "train", "sweep")


def check_suite(name: str) -> None:
    if name in IN_THE_REPOSITORY:
        raise ClearwayError(
            f"the suite '{name}' is in benchmarks/ of Clearway's repository; "
            f"in a clone, run `python -m benchmarks {name}`"
        )
    if name not in SUITES:
        raise ClearwayError(f"unknown suite '{name}'; {suggestion(name, SUITES)}")


def prepare(
    device: str | None,
    models: Sequence[str] | None,
    compile: bool,
    sizes: Sequence[str] | None,
    seconds: float,
    photos: int,
) -> tuple[dict[str, Any], Settings]:
    """The hardware, and the settings with their defaults filled in."""
    parsed = [Size.parse(text) for text in sizes or ["640x480", "1920x1080"]]
    parsed.sort(key=lambda size: size.width * size.height)
    machine = isolated(describe, device)
    if compile and not machine["gpu"]:
        raise ClearwayError("--compile needs a GPU: on a CPU, models are never compiled")
    models = list(models or ["default"])
    return machine, Settings(machine["device"], models, compile, parsed, seconds, photos)


def run_suite(name: str, settings: Settings) -> Iterator[Row]:
    return pkgutil.resolve_name(f"{__name__}.{SUITES[name][0]}")(settings)
