"""Files by local path or fsspec URI. A write lands whole or not at all."""

import hashlib
import os
import re
import shutil
import sys
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Any, Concatenate

from clearway.runtime import local_files
from clearway.runtime.outages import outlast, statuses
from clearway_models.errors import ClearwayError

STDOUT = "-"
# A password may hold slashes, as AWS secret keys do. Digits and a slash are a port instead.
LOGIN = re.compile(r"(?<=://)(?:[^/\s]*@|[^/\s:\[]+:(?!\d+/)[^\s@]*@)")
# Cameras take a password in the query, and a signed link is one. Closing punctuation stays.
QUERY = re.compile(r"""(\bhttps?://[^\s?]*)\?\S*?(?=[:,;'")]{0,3}(?:\s|$))""", re.IGNORECASE)


def home() -> Path:
    """The local folder for Clearway's state."""
    return Path(os.environ.get("CLEARWAY_HOME") or "~/.clearway").expanduser().absolute()


def state_root() -> str:
    """Where datasets, runs and sweeps go by default: a URI that every node can reach."""
    return absolute(os.environ.get("CLEARWAY_STORAGE") or str(home()))


def is_local(uri: str) -> bool:
    return "://" not in uri or uri.startswith("file://")


def is_pipe(uri: str) -> bool:
    """Whether `uri` is standard output, a FIFO or a device."""
    return uri == STDOUT or (is_local(uri) and local_files.is_pipe(absolute(uri)))


def is_web(uri: str) -> bool:
    return uri.lower().startswith(("http://", "https://"))


def without_query(uri: str) -> str:
    """In a path or an object's key, `?` and `#` are letters like any other."""
    return re.split("[?#]", uri)[0] if is_web(uri) else uri


def absolute(uri: str) -> str:
    """The same place, named so that a process in another folder finds it."""
    if is_local(uri):
        return os.path.abspath(os.path.expanduser(uri.removeprefix("file://")))
    return uri.rstrip("/")


def identity(uri: str) -> Hashable:
    """Equal for two names of one file, through links too."""
    if not is_local(uri):
        return absolute(uri)
    try:
        status = os.stat(absolute(uri))
    except OSError:
        return os.path.realpath(absolute(uri))
    return status.st_dev, status.st_ino


def join(uri: str, *names: str) -> str:
    return "/".join([uri.rstrip("/"), *names])


def redact(text: str) -> str:
    """`text` without the user and password of any URI in it, or the query of a web address."""
    return QUERY.sub(r"\1", LOGIN.sub("", text))


def label(uri: str) -> str:
    """`uri` for messages. Unlike in running text, its query may hold spaces."""
    return without_query(LOGIN.sub("", uri))


@contextmanager
def naming(uri: str) -> Iterator[None]:
    """Turn a failure to reach `uri` into an error that names it."""
    try:
        yield
    except FileNotFoundError as error:
        raise ClearwayError(f"{label(uri)}: no such file or folder") from error
    except Exception as error:
        # Each fsspec backend raises its own client's exceptions.
        if isinstance(error, ClearwayError) or (is_local(uri) and not isinstance(error, OSError)):
            raise
        cause = getattr(error, "strerror", None) or error
        if is_web(uri) and (status := next(statuses(error), None)):
            cause = f"the server answered HTTP {status}"
        if isinstance(error, PermissionError) and not is_local(uri):
            cause = f"access denied ({cause}); check the credentials and what they allow"
        raise ClearwayError(redact(f"{label(uri)}: {cause}")) from error


def patient[**Rest, Result](
    operation: Callable[Concatenate[str, Rest], Result],
) -> Callable[Concatenate[str, Rest], Result]:
    """Makes an operation on a URI wait out an outage of the store that holds it."""

    @wraps(operation)
    def run(uri: str, /, *arguments: Rest.args, **options: Rest.kwargs) -> Result:
        if is_local(uri):
            return operation(uri, *arguments, **options)
        store = "/".join(redact(uri).split("/")[:3])
        return outlast(store, lambda: operation(uri, *arguments, **options))

    return run


def filesystem(uri: str) -> tuple[Any, str]:
    """The fsspec filesystem of `uri`, and the path within it."""
    import fsspec

    if is_local(uri):
        return fsspec.filesystem("file"), absolute(uri)
    # Other processes write here too, so a cached listing would go stale.
    return fsspec.url_to_fs(uri, use_listings_cache=False)


@patient
def exists(uri: str) -> bool:
    with naming(uri):
        system, path = filesystem(uri)
        try:
            system.info(path)  # Unlike `exists`, this does not take a refusal for absence.
        except FileNotFoundError as error:
            if set(statuses(error)) - {404}:  # Over HTTP, fsspec calls any failure absence.
                raise (error.__cause__ or error) from None
            return False
        return True


@patient
def size(uri: str) -> int:
    with naming(uri):
        system, path = filesystem(uri)
        return system.size(path)


@patient
def modified(uri: str) -> float:
    """In seconds since 1970."""
    with naming(uri):
        system, path = filesystem(uri)
        return system.modified(path).timestamp()


@patient
def list_files(uri: str, unreadable: list[str] | None = None) -> dict[str, int]:
    """The size of each file under a folder, by relative name, sorted, without hidden files.

    A subfolder that cannot be read is an error, unless there is a list to put its message in.
    """

    def report(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):  # Else another process has just removed it.
            message = f"{error.filename}: cannot read this folder ({error.strerror})"
            if unreadable is None:
                raise ClearwayError(message) from error
            unreadable.append(message)

    with naming(uri):
        system, path = filesystem(uri)
        if not os.path.isdir(path) if is_local(uri) else system.info(path)["type"] != "directory":
            system.info(path)
            raise ClearwayError(f"{label(uri)}: not a folder")
        if is_local(uri):
            return dict(sorted(local_files.walk(path, report).items()))
        found = {file: info["size"] for file, info in system.find(path, detail=True).items()}
    sizes = {file.removeprefix(path).lstrip("/"): size for file, size in sorted(found.items())}
    return {
        name: size
        for name, size in sizes.items()
        if name and not name.endswith("/") and not name.startswith(".") and "/." not in name
    }


def folders_holding(root: str, file: str, prefix: str = "") -> list[str]:
    """The sorted names of `root`'s own folders that start with `prefix` and hold `file`."""
    with naming(root):
        system, path = filesystem(root)
        return sorted(each.split("/")[-2] for each in system.glob(f"{path}/{prefix}*/{file}"))


@patient
def read_bytes(uri: str) -> bytes:
    with naming(uri):
        if is_local(uri):
            return Path(absolute(uri)).read_bytes()
        system, path = filesystem(uri)
        return system.cat_file(path)


def _put(uri: str, data: bytes, replace: bool) -> None:
    """An object store shows an object only once it is whole."""
    system, path = filesystem(uri)
    try:
        system.pipe_file(path, data, **({} if replace else {"mode": "create"}))
    except OSError as error:
        answers = set(statuses(error))
        if replace or not answers & {409, 412, 501}:
            raise
        if 501 not in answers or exists(uri):  # 501: this store has no conditional writes.
            raise FileExistsError(uri) from None
        system.pipe_file(path, data)


@patient
def write_bytes(uri: str, data: bytes | memoryview, *, replace: bool = True) -> None:
    """Without `replace`, of two writers to one name only the first succeeds."""
    with naming(uri):
        try:
            if is_pipe(uri):
                target = sys.stdout.fileno() if uri == STDOUT else absolute(uri)
                with open(target, "wb", closefd=uri != STDOUT) as pipe:
                    pipe.write(data)
            elif is_local(uri):
                local_files.write_whole(Path(absolute(uri)), data, replace)
            else:
                _put(uri, bytes(data), replace)
        except FileExistsError:
            if read_bytes(uri) != data:  # Else an earlier try landed, and its answer was lost.
                raise ClearwayError(
                    f"{label(uri)}: something else has just written it; --overwrite replaces it"
                ) from None


def remove_partial_writes(folder: str, idle_seconds: float = 0) -> None:
    """Free what killed writers left. Give `idle_seconds` if others may be writing there now."""
    if is_local(folder):
        with naming(folder):
            for file in local_files.partial_writes(absolute(folder), idle_seconds):
                file.unlink(missing_ok=True)


def remove(uri: str) -> None:
    with naming(uri):
        system, path = filesystem(uri)
        system.rm_file(path)


def remove_all(uri: str) -> None:
    """A file, or a folder with all that it holds. Unlike in fsspec's `rm`, no name is a pattern."""
    with naming(uri):
        system, path = filesystem(uri)
        if is_local(uri) and os.path.isdir(path):
            shutil.rmtree(path)
        else:
            for file in system.find(path):
                system.rm_file(file)


@patient
def checksum(uri: str) -> str:
    """Changes when the file's content does. An object store is asked, not read."""
    with naming(uri):
        system, path = filesystem(uri)
        if not is_local(uri) and (tag := system.info(path).get("ETag")):
            return tag.strip('"')
        with system.open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
