"""Keeps two machines from working in one shared folder, where no file lock reaches both."""

import _thread
import secrets
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from clearway.runtime import storage
from clearway.runtime.progress import console
from clearway_models.errors import ClearwayError

LEASE = ".lease"
RENEW_SECONDS = 5.0
SILENT_RENEWALS = 4  # After this many, the holder counts as dead. No clocks are compared.
STALE_SECONDS = 300  # For those who cannot wait. Far above a renewal, since clocks differ.


def _machine() -> str:
    """Containers can share a host name, so the state folder has a random part for it."""
    file = str(storage.home() / "locks" / "machine")
    if not storage.exists(file):
        storage.write_bytes(file, secrets.token_hex(8).encode())
    return f"{socket.gethostname()} {storage.read_bytes(file).decode()}"


def _read(uri: str) -> str:
    return storage.read_bytes(uri).decode(errors="replace") if storage.exists(uri) else ""


def is_leased_elsewhere(folder: str) -> bool:
    holder = _read(uri := storage.join(folder, LEASE))
    elsewhere = bool(holder) and not holder.startswith(_machine())
    return elsewhere and time.time() - storage.modified(uri) < STALE_SECONDS


def _check_free(uri: str, name: str, machine: str, renewals: float) -> None:
    """Watch another machine's lease for a sign of life."""
    seen, deadline = _read(uri), time.monotonic() + renewals * RENEW_SECONDS
    if not seen or seen.startswith(machine):
        return
    host = seen.split()[0]
    console.print(f"'{name}' was last run on {host}; checking that it has stopped.")
    while time.monotonic() < deadline:
        time.sleep(RENEW_SECONDS / 5)
        if (now := _read(uri)) != seen:
            if now:
                raise ClearwayError(f"'{name}' is already running, on {host}")
            return


@contextmanager
def leased(folder: str, name: str) -> Iterator[None]:
    """The caller must hold this machine's own lock on `folder`."""
    uri, machine, ended = storage.join(folder, LEASE), _machine(), threading.Event()

    def renew() -> None:
        storage.write_bytes(uri, f"{machine} {secrets.token_hex(8)}".encode())

    def taken() -> bool:
        return (holder := _read(uri)) != "" and not holder.startswith(machine)

    def keep() -> None:
        while not ended.wait(RENEW_SECONDS):
            with suppress(ClearwayError):  # The job itself meets and reports an outage.
                if taken():
                    console.print(f"Another machine has taken '{name}' over.")
                    _thread.interrupt_main()
                    return
                renew()

    _check_free(uri, name, machine, SILENT_RENEWALS)
    renew()
    time.sleep(RENEW_SECONDS / 10)  # Of two that start together, the later write stands.
    if taken():
        raise ClearwayError(f"'{name}' is already running, on {_read(uri).split()[0]}")
    keeper = threading.Thread(target=keep, daemon=True)
    keeper.start()
    try:
        yield
    finally:
        ended.set()
        keeper.join(RENEW_SECONDS)
        with suppress(ClearwayError):
            if not keeper.is_alive() and not taken():
                storage.remove(uri)
