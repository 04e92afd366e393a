"""`ray start`, until the process that began it ends."""

import os
import signal
import sys

from ray.scripts.scripts import start

from clearway.runtime.children import when_parent_ends

# Port 0 is any free one, which lets several nodes share a machine.
OPTIONS = [
    "--block",
    "--dashboard-agent-listen-port=0",
    "--min-worker-port=0",
    "--max-worker-port=0",
]


if __name__ == "__main__":
    when_parent_ends(lambda: os.kill(os.getpid(), signal.SIGTERM))
    start([*OPTIONS, *sys.argv[1:]])
