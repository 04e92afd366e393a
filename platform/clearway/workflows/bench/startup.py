"""How long short commands take, beside the floor that importing torch sets."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace

from clearway.runtime.timing import median_ms
from clearway.workflows.bench.commands import children_peak_mb, run_python
from clearway.workflows.bench.measure import isolated
from clearway.workflows.bench.records import Row, Settings
from clearway.workflows.bench.samples import write_pictures


def time_python(subject: str, case: str, arguments: list[str], home: str, seconds: float) -> Row:
    timing = median_ms(lambda: run_python(arguments, home), seconds)
    return Row(subject, case, *timing, children_peak_mb())


def rows(settings: Settings) -> Iterator[Row]:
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
