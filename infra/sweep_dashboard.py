"""The sweep dashboard of `clearway ui`, on all of a container's interfaces, for Docker."""

import signal

from clearway.sweeps.dashboard import optuna_server

with optuna_server("0.0.0.0", 8080):
    signal.pause()
