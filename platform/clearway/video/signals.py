"""Turns every request to stop into one Ctrl-C, so that a video is closed properly."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

# SIGHUP is a closed terminal, which Windows lacks. It alone has SIGBREAK.
STOPS = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP", "SIGBREAK")]


@contextmanager
def one_interrupt(then: signal.Handlers) -> Iterator[Callable[[], None]]:
    """`then` is what later signals do. Yields a function that allows one more interrupt."""
    settable = threading.current_thread() is threading.main_thread()
    # A program's own handlers are left alone, and so is a signal that `nohup` ignores.
    usual: dict[int, Any] = dict.fromkeys(STOPS, signal.SIG_DFL)
    usual[signal.SIGINT] = signal.default_int_handler
    taken = [number for number in usual if settable and signal.getsignal(number) == usual[number]]

    def interrupt(*_: Any) -> None:
        for number in taken:
            signal.signal(number, then)
        raise KeyboardInterrupt

    def listen() -> None:
        for number in taken:
            signal.signal(number, interrupt)

    listen()
    try:
        yield listen
    finally:
        for number in taken:
            signal.signal(number, usual[number])
