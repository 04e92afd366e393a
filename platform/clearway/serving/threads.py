"""What passes between a camera's threads. No thread ever waits for a slower one."""

import random
import re
import threading
from collections import deque
from collections.abc import Callable

from clearway.media.video.input import cause_of
from clearway_models.errors import ClearwayError

FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.5, 10.0


class Inbox[Item]:
    """A queue that drops its oldest item when it is full."""

    def __init__(self, capacity: int) -> None:
        self._items: deque[Item] = deque(maxlen=capacity)
        self._arrived = threading.Condition()

    def __len__(self) -> int:
        return len(self._items)

    def put(self, item: Item) -> bool:
        """True if that dropped one."""
        with self._arrived:
            full = len(self._items) == self._items.maxlen
            self._items.append(item)
            self._arrived.notify()
        return full

    def take(self, timeout: float = 0.25) -> Item | None:
        with self._arrived:
            return self._items.popleft() if self._arrived.wait_for(self.__len__, timeout) else None


class Backoff:
    """Pauses that double, and differ a little, so that a site's cameras do not retry in step."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._seconds = FIRST_PAUSE_SECONDS

    def pause(self) -> float:
        seconds, self._seconds = self._seconds, min(2 * self._seconds, LONGEST_PAUSE_SECONDS)
        return seconds * random.uniform(0.75, 1)


def started(name: str, work: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=work, name=name, daemon=True)
    thread.start()
    return thread


def explain(error: Exception, subject: str) -> str:
    """Clearway's own errors name their subject safely. Any other may quote an address."""
    if isinstance(error, ClearwayError):
        return str(error)
    return f"{subject}: " + re.sub(r"\w+://.*", "...", cause_of(error) or type(error).__name__)
