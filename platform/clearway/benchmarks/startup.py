"""How long short commands take, beside the floor that importing torch sets."""

import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from clearway.benchmarks.measure import isolated, median_ms, resident_mb
from clearway.benchmarks.records import Row, Settings
from clearway.benchmarks.samples import hazy_picture
from clearway.media.photos import Photo, encode_photo
from clearway_models.errors import ClearwayError


def time_python(subject: str, case: str, arguments: list[str], seconds: float) -> Row:
    # The same code as this process runs, which under `jobs/` need not be installed.
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}

    def run() -> None:
        done = subprocess.run([sys.executable, *arguments], capture_output=True, env=environment)
        if done.returncode:
            raise ClearwayError(f"{subject} failed: {done.stderr.decode(errors='replace')}")

    timing = median_ms(run, seconds)
    return Row(subject, case, *timing, resident_mb(resource.getrusage(resource.RUSAGE_CHILDREN)))


def rows(settings: Settings) -> Iterator[Row]:
    floor = isolated(time_python, "import torch", "", ["-c", "import torch"], settings.seconds)
    yield floor
    with tempfile.TemporaryDirectory() as folder:
        size, photo = settings.sizes[0], Path(folder, "hazy.jpg")
        photo.write_bytes(encode_photo(Photo(hazy_picture(size)), "jpeg"))
        options = ["-o", f"{folder}/clear.jpg", "--overwrite", "--device", settings.device]
        for case, arguments in (("", ["--help"]), (str(size), ["restore", str(photo), *options])):
            subject, python = f"clearway {arguments[0]}", ["-m", "clearway", *arguments]
            row = isolated(time_python, subject, case, python, settings.seconds)
            yield replace(row, notes={"times import torch": row.milliseconds / floor.milliseconds})
