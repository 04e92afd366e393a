"""`ray start`, until standard input closes: so a node never outlives the process that began it."""

import os
import signal
import sys
import threading

from ray.scripts.scripts import start

# Port 0 is any free one, which lets several nodes share a machine.
OPTIONS = [
    "--block",
    "--dashboard-agent-listen-port=0",
    "--min-worker-port=0",
    "--max-worker-port=0",
]


def _stop_at_end_of_input() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    threading.Thread(target=_stop_at_end_of_input, daemon=True).start()
    start([*OPTIONS, *sys.argv[1:]])
