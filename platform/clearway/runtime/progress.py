"""Progress and notices for people. They go to stderr, which leaves stdout to results."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import progress
from rich.console import Console

# Markup is off: file names and other text from users must print as they are.
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
LOG_LINE_SECONDS = 15

Report = Callable[..., None]


@contextmanager
def progress_bar(title: str, total: int | None, start: int = 0) -> Iterator[Report]:
    """Yields `report(done, note="")`. Logs get a line now and then in place of a live bar."""
    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(bar_width=24),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
        progress.TextColumn("{task.fields[note]}", markup=False),
        console=console,
        speed_estimate_period=120,
        redirect_stdout=False,
    )
    task = bar.add_task(title, total=total, completed=start, note="")
    printed = time.monotonic()

    def report(done: int, note: str = "") -> None:
        nonlocal printed
        bar.update(task, completed=done, note=note)
        if not console.is_terminal and time.monotonic() - printed > LOG_LINE_SECONDS:
            printed = time.monotonic()
            console.print(bar)

    with bar:
        yield report
