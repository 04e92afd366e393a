"""One MLflow run for each training run: its settings, curves and pictures."""

import hashlib
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow.entities import Metric, Param, Run
from mlflow.utils.mlflow_tags import MLFLOW_PARENT_RUN_ID

import clearway_models
from clearway.config.recipes import as_recipe
from clearway.config.trees import flatten
from clearway.registry.client import (
    connect,
    experiment_id,
    find_run,
    is_served,
    mlflow_errors,
    patiently,
    tracking_uri,
)
from clearway.registry.lineage import add_line, log_lineage
from clearway.registry.markdown import run_page
from clearway.registry.provenance import provenance_files
from clearway.runtime import storage
from clearway.training.loop import Job, Progress
from clearway_models.errors import ClearwayError

FLUSH_SECONDS = 2
TRIAL_STATE = "trial.state"
LOCAL_PAGES = "http://127.0.0.1:5000"  # Where `clearway ui` serves them.


def code_version() -> dict[str, str]:
    """A hash of the source, which holds for a wheel or an upload too, and any git commit."""
    package, hashed = Path(__file__).parent.parent, hashlib.sha256()
    for folder in (package, Path(str(clearway_models.__file__)).parent):
        for file in sorted(folder.rglob("*.py")):
            hashed.update(file.read_bytes())
    tags = {"clearway.code": hashed.hexdigest()[:16]}
    if (package.parent.parent / ".git").exists():
        with suppress(OSError, subprocess.CalledProcessError):
            command = ["git", "-C", str(package), "describe", "--always", "--dirty", "--abbrev=40"]
            commit = subprocess.run(command, capture_output=True, text=True, check=True).stdout
            tags["mlflow.source.git.commit"] = commit.strip()
    return tags


def is_tracked(run_id: str) -> bool:
    """False if there is no such run yet, or a user has deleted it or its experiment."""
    if not run_id:
        return False
    run = patiently(f"MLflow run {run_id}", lambda: find_run(connect(), run_id))
    return run is not None and run.info.lifecycle_stage == "active"


def start_run(name: str, job: Job, tags: Mapping[str, str]) -> str:
    client = connect()
    tags = {**code_version(), "dataset.fingerprint": job.data.fingerprint, **tags}
    settings = flatten(job.config.model_dump(mode="json")) | {"steps": job.steps}
    files = {"recipe.yaml": as_recipe(job.config), **provenance_files(client, job, tags)}
    with mlflow_errors("starting an MLflow run"):
        redacted = {key: storage.redact(value) for key, value in tags.items()}
        run = client.create_run(experiment_id(client), tags=redacted, run_name=name)
        run_id = run.info.run_id
        client.log_batch(run_id, params=[Param(key, str(value)) for key, value in settings.items()])
        for file, text in files.items():
            client.log_text(run_id, text, file)
        log_lineage(client, run, job, redacted.get("data", ""))
    return run_id


def open_runs() -> list[tuple[str, str, str]]:
    """The id of each RUNNING run, with the id and name of its sweep, or else its own."""
    client = connect()

    def describe(run: Run) -> tuple[str, str, str]:
        owner = find_run(client, run.data.tags.get(MLFLOW_PARENT_RUN_ID)) or run
        return run.info.run_id, owner.info.run_id, owner.info.run_name

    experiment, query = experiment_id(client), "status = 'RUNNING'"
    return patiently("MLflow", lambda: [*map(describe, client.search_runs([experiment], query))])


def mark_killed(run_id: str) -> None:
    client = connect()
    with mlflow_errors(f"MLflow run {run_id}"):
        if TRIAL_STATE in client.get_run(run_id).data.tags:
            client.set_tag(run_id, TRIAL_STATE, "interrupted")
        client.set_terminated(run_id, "KILLED")


class Tracker:
    """Logs each step's metrics once, however often a restart repeats the step."""

    def __init__(self, run_id: str) -> None:
        self.client, self.run_id, self.subject = connect(), run_id, f"MLflow run {run_id}"
        rates = patiently(self.subject, lambda: self.client.get_metric_history(run_id, "rate"))
        self.logged = {each.step for each in rates}
        self.sending = threading.Lock()
        self.metrics: list[Metric] = []
        self.pictures: list[str] = []
        self.flushed = time.monotonic()

    def link(self) -> str:
        page = run_page(patiently(self.subject, lambda: self.client.get_run(self.run_id)))
        if is_served():
            return storage.join(storage.redact(tracking_uri()), page)
        return f"{LOCAL_PAGES}/{page}, while `clearway ui` runs"

    def note_job(self, page: str) -> None:
        line = f"Ray job [`{page.rpartition('/')[2]}`]({page})"
        patiently(self.subject, lambda: add_line(self.client, self.run_id, line))

    def log(self, progress: Progress) -> None:
        """Queue what is new. A thread sends it, so a slow server never holds up the caller."""
        now = int(time.time() * 1000)
        for record in progress.records:
            if (step := int(record["step"])) not in self.logged:
                self.logged.add(step)
                self.metrics += [Metric(k, v, now, step) for k, v in record.items() if k != "step"]
        if progress.picture:
            self.pictures.append(progress.picture)
        if time.monotonic() - self.flushed > FLUSH_SECONDS and not self.sending.locked():
            self.flushed = time.monotonic()
            threading.Thread(target=self._try, args=[self._send], daemon=True).start()

    def flush(self) -> None:
        """Send all that is queued, waiting for the server if it is away."""
        patiently(self.subject, self._send)

    def _try(self, action: Callable[[], object]) -> None:
        with suppress(ClearwayError), mlflow_errors(self.subject):
            action()

    def _send(self) -> None:
        """What is not sent stays queued. MLflow stores a metric that it gets twice only once."""
        with self.sending, TemporaryDirectory() as scratch:
            if metrics := list(self.metrics):
                self.client.log_batch(self.run_id, metrics)
                del self.metrics[: len(metrics)]
            for uri in list(self.pictures):
                file = Path(scratch, uri.rpartition("/")[2])
                file.write_bytes(storage.read_bytes(uri))
                self.client.log_artifact(self.run_id, str(file), "before-after")
                del self.pictures[0]

    @contextmanager
    def running(self, interruptions: tuple[type[BaseException], ...] = ()) -> Iterator[Tracker]:
        """Shows the run as running, then as finished, killed or failed."""
        patiently(self.subject, lambda: self.client.update_run(self.run_id, "RUNNING"))
        try:
            yield self
        except BaseException as error:
            # No waiting here: the checkpoint holds the metrics too, and a resume sends them.
            status = "KILLED" if isinstance(error, interruptions) else "FAILED"
            self._try(lambda: self._end(status))
            raise
        patiently(self.subject, lambda: self._end("FINISHED"))

    def _end(self, status: str) -> None:
        self._send()
        self.client.set_terminated(self.run_id, status)
