"""Servers that never outlive the command that starts them, not even after SIGKILL.

The child watches its standard input, which closes when the parent ends.
"""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, NoReturn

from clearway.runtime.scratch import scratch_folder
from clearway_models.errors import ClearwayError

POLL_SECONDS = 0.1


@dataclass(frozen=True)
class Child:
    name: str
    process: subprocess.Popen[bytes]
    log: IO[bytes]

    def said(self) -> str:
        self.log.seek(0)  # The child shares this position, but appends wherever it is.
        return self.log.read().decode(errors="replace")

    def watch(self) -> NoReturn:
        """Blocks while all is well."""
        status = self.process.wait()
        cause = self.said().strip().rpartition("\n")[2]
        raise ClearwayError(f"{self.name} stopped, with status {status}: {cause}")

    def wait_until(self, ready: Callable[[], bool]) -> None:
        while not ready():
            if self.process.poll() is not None:
                self.watch()
            time.sleep(POLL_SECONDS)


@contextmanager
def start_child(
    name: str, module: str, arguments: Sequence[str], environment: Mapping[str, str]
) -> Iterator[Child]:
    """Runs `module`, which must call `when_parent_ends`. Leaving waits for it to stop."""
    with (
        scratch_folder() as folder,
        open(os.path.join(folder, "log"), "a+b", buffering=0) as log,
        subprocess.Popen(
            [sys.executable, "-m", module, *arguments],
            env=environment,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            start_new_session=True,
        ) as process,
    ):
        try:
            yield Child(name, process, log)
        finally:
            process.communicate()  # After Ctrl-C, Popen itself waits only a quarter of a second.


def when_parent_ends(stop: Callable[[], None]) -> None:
    def wait() -> None:
        os.read(sys.stdin.fileno(), 1)
        stop()

    threading.Thread(target=wait, daemon=True).start()
