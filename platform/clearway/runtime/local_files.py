"""What a local disk needs beyond fsspec: whole writes, pipes, and a walk that links cannot trap."""

import os
import re
import stat
import sys
import time
import uuid
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

PARTIAL = ".partial"
OUR_PARTIAL = re.compile(r"\.[0-9a-f]{32}\.partial")
ABANDONED_SECONDS = 3600  # No write of one file stands still for so long.
SYSTEM_FOLDERS = ("lost+found", "System Volume Information", "$RECYCLE.BIN")


def is_pipe(path: str) -> bool:
    """Whether `path` is a FIFO or a device, which is written to and never replaced."""
    try:
        mode = os.stat(path).st_mode
    except OSError:
        return False
    return stat.S_ISFIFO(mode) or stat.S_ISCHR(mode)


def _name_if_free(partial: Path, target: Path) -> None:
    try:
        os.link(partial, target)
    except FileExistsError:
        raise
    except OSError:  # Memory cards and some shares have no hard links.
        target.touch(exist_ok=False)
        partial.replace(target)


def write_whole(target: Path, data: bytes | memoryview, replace: bool) -> None:
    """Without `replace`, a file that is there at the last moment raises FileExistsError."""
    with suppress(FileExistsError):  # A file in the way is reported below, as not a folder.
        target.parent.mkdir(parents=True)
    partial = target.with_name(f".{uuid.uuid4().hex}{PARTIAL}")
    with partial.open("wb") as file:
        try:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
            if sys.platform == "linux":
                # The next write reuses these pages, so a dataset does not fill the cache.
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            file.close()
            if replace:
                partial.replace(target)
            else:
                _name_if_free(partial, target)
        finally:
            partial.unlink(missing_ok=True)


def partial_writes(folder: str, idle_seconds: float = ABANDONED_SECONDS) -> list[Path]:
    """What killed writers left in `folder` itself."""
    found = []
    for file in Path(folder).glob(f".*{PARTIAL}"):
        with suppress(FileNotFoundError):
            idle = not idle_seconds or time.time() - file.stat().st_mtime > idle_seconds
            found += [file] if idle and OUR_PARTIAL.fullmatch(file.name) else []
    return found


def _tree(
    top: str, skipped: set[str], unreadable: Callable[[OSError], None]
) -> tuple[dict[str, int], list[str], set[str]]:
    """The files, the links to folders and the real folders below `top`. No link is followed."""
    files, folders = {}, set()
    links: list[str] = []
    for folder, children, names in os.walk(top, onerror=unreadable):
        folders.add(real := os.path.realpath(folder))
        children[:] = [
            name
            for name in sorted(children)
            if name[0] != "."
            and name not in SYSTEM_FOLDERS
            and os.path.join(real, name) not in skipped
        ]
        links += filter(os.path.islink, (os.path.join(folder, name) for name in children))
        for name in names:
            file = os.path.join(folder, name)
            if name[0] != "." and not name.endswith(PARTIAL) and not is_pipe(file):
                files[file] = os.path.getsize(file) if os.path.exists(file) else 0
    return files, links, folders


def walk(root: str, unreadable: Callable[[OSError], None]) -> dict[str, int]:
    """The size of each visible file below `root`, by relative name.

    A second way into a folder is taken only if no link leads on from there, so it is no loop.
    """
    sizes, links, seen = _tree(root, set(), unreadable)
    waiting = deque(links)
    while waiting:
        link = waiting.popleft()
        target = os.path.realpath(link)
        if Path(os.path.realpath(os.path.dirname(link))).is_relative_to(target):
            continue
        again = target in seen
        files, links, folders = _tree(link, set() if again else seen, unreadable)
        if not (again and links):
            sizes |= files
            seen |= folders
            waiting += links
    start = len(os.path.join(root, ""))
    return {file[start:].replace(os.sep, "/"): size for file, size in sizes.items()}
