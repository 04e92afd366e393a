"""optuna-dashboard over the records of all sweeps, read afresh as they change."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from socketserver import ThreadingMixIn
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server

import optuna_dashboard
from optuna.storages import InMemoryStorage

from clearway.runtime import storage
from clearway.runtime.progress import console
from clearway.sweeps.study import as_study
from clearway.sweeps.trials import Trial, read_trial, sweeps_root, trial_files
from clearway_models.errors import ClearwayError

REFRESH_SECONDS = 2
LOOPBACK_NAMES = ("127.0.0.1", "localhost")


class SweepsApp:
    """A WSGI application. It shows a copy, so nothing done in the browser can harm a sweep."""

    def __init__(self, only: str | None) -> None:
        self.root, self.lock = sweeps_root(), threading.Lock()
        self.folder = storage.join(self.root, only) if only else self.root
        self.trials: dict[str, Trial] = {}
        self.names = dict.fromkeys([only] if only else [])  # In the order of their ids in URLs.
        self.faults: set[str] = set()
        self._build()
        self._refresh()

    def _read(self) -> dict[str, Trial]:
        trials = {}
        for uri in trial_files(self.folder):
            known = self.trials.get(uri)
            with self._reported():
                trials[uri] = known if known and known.state != "running" else read_trial(uri)
        return trials

    @contextmanager
    def _reported(self) -> Iterator[None]:
        """One damaged record must not hide the other sweeps."""
        try:
            yield
        except ClearwayError as error:
            if str(error) not in self.faults:
                console.print(f"warning: {error}")
            self.faults.add(str(error))

    def _build(self) -> None:
        sweeps: dict[str, list[Trial]] = {name: [] for name in self.names}
        for uri, trial in sorted(self.trials.items(), key=lambda item: item[1].started):
            name = uri.removeprefix(f"{self.root}/").partition("/")[0]
            sweeps.setdefault(name, []).append(trial)
        studies = InMemoryStorage()
        for name, trials in sweeps.items():
            trials.sort(key=lambda trial: trial.number)
            as_study(trials, studies, name)
        self.names, self.app = dict.fromkeys(sweeps), optuna_dashboard.wsgi(studies)

    def _refresh(self) -> None:
        with self._reported():
            if (trials := self._read()) != self.trials:
                self.trials = trials
                self._build()
        self.refreshed = time.monotonic()

    def __call__(self, environ: dict[str, Any], start_response: Any) -> Any:
        # Else a web page could read the sweeps by pointing its own name at this machine.
        if environ.get("HTTP_HOST", "").partition(":")[0] not in LOOPBACK_NAMES:
            start_response("403 Forbidden", [("Content-Type", "text/plain")])
            return [b"Use 127.0.0.1 or localhost."]
        with self.lock:
            if time.monotonic() - self.refreshed > REFRESH_SECONDS:
                self._refresh()
        return self.app(environ, start_response)


class _Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True


class _QuietHandler(WSGIRequestHandler):
    def log_message(self, *_: Any) -> None:
        pass


@contextmanager
def optuna_server(host: str, port: int, only: str | None = None) -> Iterator[str]:
    """Yields its address. Port 0 is any free one. With `only`, study 0 is that sweep."""
    app = SweepsApp(only)
    with storage.naming(f"--optuna-port {port}"):
        server = make_server(host, port, app, _Server, _QuietHandler)
    with server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://{host}:{server.server_port}"
        finally:
            server.shutdown()
