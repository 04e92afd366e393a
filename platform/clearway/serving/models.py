"""One copy of each model, which follows the registry and never gives way to a broken one."""

import threading
from typing import Any, NamedTuple

import numpy as np

from clearway.registry.names import SHIPPED, is_registered
from clearway.registry.resolve import load_model
from clearway.restoration.restorer import Restorer
from clearway.runtime import storage
from clearway.runtime.outages import is_outage
from clearway_models.errors import ClearwayError
from clearway_models.networks.base import Network

POLL_SECONDS = 10.0


class Loaded(NamedTuple):
    version: str
    restorer: Restorer


class Model:
    """`current` is replaced in one step, so a camera takes a new version between two frames."""

    def __init__(self, name: str, device: str | None) -> None:
        self.name, self.device = name, device
        self.current: Loaded
        self.offered: str | None = None  # The latest version that was tried, taken or not.
        self._taken: list[Loaded] = []  # The one before `current`, and `current`.
        self._refusal: str | None = None
        self._fetch_error: str | None = None
        self._lock = threading.Lock()

    @property
    def error(self) -> str | None:
        cause = self._fetch_error or self._refusal
        return cause and storage.redact(f"{cause}; {self.current.version} is running")

    def health(self) -> dict[str, Any]:
        return {"version": storage.redact(self.current.version), "error": self.error}

    def load(self) -> None:
        """The shipped model stands in while the registry is down or its version is broken."""
        if is_registered(self.name):
            try:
                self.refresh(self._version())
            except ClearwayError as error:
                if not is_outage(error):
                    raise
                self._fetch_error = str(error)
            if not self._taken:
                self._take(SHIPPED, load_model(SHIPPED, "cpu").network)
        else:
            self.offer(self.name, load_model(self.name, "cpu").network)
            self.require()

    def require(self) -> None:
        if not self._taken:
            raise ClearwayError(self._refusal)

    def follow(self, stop: threading.Event) -> None:
        while is_registered(self.name) and not stop.wait(POLL_SECONDS):
            try:
                self.refresh(self._version())
            except Exception as error:  # Whatever the registry does, the cameras carry on.
                self._fetch_error = str(error)

    def refresh(self, version: str) -> None:
        try:
            if version != self.offered:
                self.offer(version, load_model(version, "cpu").network)
        except ClearwayError as error:  # It is fetched again at the next poll.
            self._fetch_error = str(error)
        else:
            self._fetch_error = None

    def offer(self, version: str, network: Network) -> None:
        try:
            self._take(version, network)
        except (ClearwayError, RuntimeError) as error:
            self._refusal = f"{version}: {error}"
        else:
            self._refusal = None
        self.offered = version

    def reject(self, loaded: Loaded, error: ClearwayError) -> None:
        """Go back to the version before, if there is one: `loaded` failed on a real frame."""
        with self._lock:
            if loaded is self.current and len(self._taken) > 1:
                self._refusal = f"{self._taken.pop().version}: {error}"
                self.current = self._taken[-1]

    def _take(self, version: str, network: Network) -> None:
        loaded = Loaded(version, Restorer(network, self.device))
        ramp = np.linspace(0, 255, 64 * 64 * 3).astype(np.uint8).reshape(64, 64, 3)
        for trial in (ramp, ramp // 16, ramp // 4 + 150):  # Clear, dark and foggy tones.
            loaded.restorer.restore(trial)
        with self._lock:
            self._taken, self.current = [*self._taken[-1:], loaded], loaded

    def _version(self) -> str:
        from clearway.registry.catalog import find_version  # Imports MLflow.

        return str(find_version(self.name))
