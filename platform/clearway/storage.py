"""Files by local path or fsspec URI. A write lands whole or not at all."""

import hashlib
import os
import re
import sys
import uuid
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Any, Concatenate, ParamSpec

from clearway.outages import Result, outlast
from clearway_models.errors import ClearwayError

PARTIAL = ".partial"
# A password may hold slashes, as AWS secret keys do. Digits and a slash are a port instead.
LOGIN = re.compile(r"(?<=://)(?:[^/\s]*@|[^/\s:\[]+:(?!\d+/)[^\s@]*@)")

Rest = ParamSpec("Rest")


def home() -> Path:
    """The local folder for Clearway's state."""
    return Path(os.environ.get("CLEARWAY_HOME") or "~/.clearway").expanduser().absolute()


def state_root() -> str:
    """Where datasets, runs and sweeps go by default: a URI that every node can reach."""
    return absolute(os.environ.get("CLEARWAY_STORAGE") or str(home()))


def is_local(uri: str) -> bool:
    return "://" not in uri or uri.startswith("file://")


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
    """`text` without the user and password of any URI in it."""
    return LOGIN.sub("", text)


@contextmanager
def naming(uri: str) -> Iterator[None]:
    """Turn a failure to reach `uri` into an error that names it."""
    try:
        yield
    except FileNotFoundError as error:
        raise ClearwayError(f"{redact(uri)}: no such file or folder") from error
    except Exception as error:
        # Each fsspec backend raises its own client's exceptions.
        if isinstance(error, ClearwayError) or (is_local(uri) and not isinstance(error, OSError)):
            raise
        cause = getattr(error, "strerror", None) or error
        if isinstance(error, PermissionError) and not is_local(uri):
            cause = f"access denied ({cause}); check the credentials and what they allow"
        raise ClearwayError(redact(f"{uri}: {cause}")) from error


def patient(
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
        except FileNotFoundError:
            return False
        return True


@patient
def list_files(uri: str) -> dict[str, int]:
    """The size of each file under a folder, by relative name, sorted, without hidden files."""
    with naming(uri):
        system, path = filesystem(uri)
        if not os.path.isdir(path) if is_local(uri) else system.info(path)["type"] != "directory":
            system.info(path)
            raise ClearwayError(f"{redact(uri)}: not a folder")
        if is_local(uri):
            walk = os.walk(path, followlinks=True)
            files = [os.path.join(folder, name) for folder, _, names in walk for name in names]
            files = [file for file in files if not file.endswith(PARTIAL)]  # These come and go.
            found = {file: os.path.getsize(file) if os.path.exists(file) else 0 for file in files}
        else:
            found = {file: info["size"] for file, info in system.find(path, detail=True).items()}
    sizes = {file.removeprefix(path).lstrip("/"): size for file, size in sorted(found.items())}
    return {
        name: size
        for name, size in sizes.items()
        if name and not name.endswith("/") and not name.startswith(".") and "/." not in name
    }


@patient
def read_bytes(uri: str) -> bytes:
    with naming(uri):
        if is_local(uri):
            return Path(absolute(uri)).read_bytes()
        system, path = filesystem(uri)
        return system.cat_file(path)


@patient
def write_bytes(uri: str, data: bytes | memoryview) -> None:
    with naming(uri):
        if not is_local(uri):
            system, path = filesystem(uri)
            # An object store shows an object only once it is whole.
            system.pipe_file(path, bytes(data))
            return
        target = Path(absolute(uri))
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".{uuid.uuid4().hex}{PARTIAL}")
        try:
            with partial.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
                if sys.platform == "linux":
                    # The next write reuses these pages, so a dataset does not fill the cache.
                    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)


def remove_partial_writes(folder: str) -> None:
    """Free what killed writers left in a folder to which nobody is writing now."""
    if is_local(folder):
        with naming(folder):
            for file in Path(absolute(folder)).glob(f".*{PARTIAL}"):
                file.unlink()


def remove(uri: str) -> None:
    with naming(uri):
        system, path = filesystem(uri)
        system.rm_file(path)


@patient
def checksum(uri: str) -> str:
    """Changes when the file's content does. An object store is asked, not read."""
    with naming(uri):
        system, path = filesystem(uri)
        if not is_local(uri) and (tag := system.info(path).get("ETag")):
            return tag.strip('"')
        with system.open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
