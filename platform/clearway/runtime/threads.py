"""Overlaps the stages of a job, and paces one. Every queue is short, so memory does not grow."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

DEPTH = 3
CATCH_UP = 1.1  # How much faster than real time a backlog is let through.
LONGEST_PAUSE_SECONDS = 1.0


class Ahead[Item]:
    """Draws `items` in a thread. A failure there is raised here, after the items before it.

    When the queue is full the thread waits, or with `dropping` it discards the oldest item.
    """

    def __init__(self, items: Iterable[Item], dropping: bool = False) -> None:
        self.dropped = 0
        self._dropping = dropping
        self._queue: deque[Item] = deque()
        self._changed = threading.Condition()
        self._ended = False
        self._error: Exception | None = None
        self._thread = threading.Thread(target=self._fill, args=(items,), daemon=True)
        self._thread.start()

    def __iter__(self) -> Iterator[Item]:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._queue or self._ended)
                if not self._queue:
                    break
                item = self._queue.popleft()
                self._changed.notify_all()
            yield item
        if self._error:
            raise self._error

    def _stop(self) -> None:
        with self._changed:
            self._ended = True
            self._changed.notify_all()

    def close(self) -> None:
        self._stop()
        self._thread.join()

    def _fill(self, items: Iterable[Item]) -> None:
        try:
            for item in items:
                with self._changed:
                    if self._dropping and len(self._queue) == DEPTH:
                        self._queue.popleft()
                        self.dropped += 1
                    self._changed.wait_for(lambda: len(self._queue) < DEPTH or self._ended)
                    if self._ended:
                        return
                    self._queue.append(item)
                    self._changed.notify_all()
        except Exception as error:
            self._error = error
        finally:
            self._stop()


class Behind:
    """Runs calls in order in a thread. A failure there is raised by a later `submit` or `close`."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._pending: deque[Future[Any]] = deque()

    def submit(self, function: Callable[..., Any], *arguments: Any) -> None:
        self._pending.append(self._thread.submit(function, *arguments))
        if len(self._pending) > DEPTH:
            self._pending.popleft().result()

    def close(self) -> None:
        self._thread.shutdown()
        while self._pending:
            self._pending.popleft().result()


def paced[Item](
    items: Iterable[Item], seconds_of: Callable[[Item], float], speed: float = CATCH_UP
) -> Iterator[Item]:
    """Spreads out items that arrive in bursts, as HLS segments do, so that they are not late."""
    due, previous = 0.0, 0.0
    for item in items:
        pause = min(seconds_of(item) - previous, LONGEST_PAUSE_SECONDS) / speed
        now = time.monotonic()
        due, previous = max(due + pause, now), seconds_of(item)
        time.sleep(due - now)
        yield item
