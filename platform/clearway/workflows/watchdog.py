"""Marks the MLflow runs of killed commands as KILLED, which they could not do themselves.

A child process does so as soon as its command dies. If it dies too, the next command does.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from clearway.runtime import storage
from clearway.runtime.children import start_child
from clearway_models.errors import ClearwayError


def close_abandoned_runs() -> None:
    # The child imports these only if it is needed.
    from clearway.registry.tracking import mark_killed, open_runs
    from clearway.sweeps.trials import sweeps_root
    from clearway.training.runs import is_abandoned, runs_root

    for run_id, owner_id, owner in open_runs():
        folders = (storage.join(root, owner) for root in (runs_root(), sweeps_root()))
        with suppress(ClearwayError):  # Another run's damaged record must not stop this command.
            if any(is_abandoned(folder, owner_id) for folder in folders):
                mark_killed(run_id)


@contextmanager
def watchdog() -> Iterator[None]:
    close_abandoned_runs()
    with start_child("the watchdog", __name__, [], os.environ) as child:
        try:
            yield
        finally:
            child.process.kill()


if __name__ == "__main__":
    sys.stdin.read()
    close_abandoned_runs()
