"""Logs an evaluation or a promotion as an MLflow run, and its scores on the versions scored."""

import hashlib
import json
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mlflow import MlflowClient

from clearway.evaluation.summary import Summary
from clearway.registry.catalog import RECORD_VERSION, SCORES_TAG, Version, write_record
from clearway.registry.client import experiment_id, mlflow_errors, tracking_uri
from clearway.registry.markdown import plain, version_link
from clearway.runtime import storage
from clearway_models.errors import ClearwayError

DESCRIPTION_TAG, MAX_TAG_LENGTH = "mlflow.note.content", 8000

Files = Mapping[str, bytes]
Versions = Mapping[str, Version]  # The rows that are registered versions.


def log_evaluation(client: MlflowClient, summary: Summary, files: Files, versions: Versions) -> str:
    """Returns the run's id."""
    with _run(client, f"evaluate {summary['data']['uri'].rsplit('/', 1)[-1]}") as run_id:
        _log_scores(client, run_id, summary, versions)
        _log_files(client, run_id, files)
    return run_id


@contextmanager
def log_promotion(
    client: MlflowClient,
    decision: Mapping[str, Any],
    summary: Summary,
    files: Files,
    versions: Versions,
) -> Iterator[str]:
    """Yields the id of a run that holds the evidence, while the decision is carried out."""
    name = f"promotion of {decision['candidate'].removeprefix('models:/')}"
    with _run(client, name) as run_id:

        def describe(outcome: str) -> None:
            record = {"version": RECORD_VERSION, **decision, "outcome": outcome, "run_id": run_id}
            text = _findings(record, versions)
            client.update_run(run_id, name=f"{name}: {outcome}")
            client.set_tag(run_id, DESCRIPTION_TAG, text[:MAX_TAG_LENGTH])
            _log_files(client, run_id, {"decision.json": json.dumps(record, indent=1).encode()})

        _log_scores(client, run_id, summary, versions)
        _log_files(client, run_id, files)
        describe(decision["outcome"])
        try:
            yield run_id
        except ClearwayError:
            describe("abandoned")
            raise


def _findings(decision: Mapping[str, Any], versions: Versions) -> str:
    """Failures come first, since MLflow folds away all but a few lines."""
    candidate, previous = versions[decision["candidate"]], versions.get(decision["previous"])
    against = f", against the champion {version_link(previous)}" if previous else ""
    lines = [f"**{decision['outcome'].capitalize()}**: {version_link(candidate)}{against}.", ""]
    for gate in sorted(decision["gates"], key=lambda gate: gate["passed"]):
        result = "Passed" if gate["passed"] else "**FAILED**"
        lines.append(f"- {result}, {plain(gate['name'])}: {plain(gate['finding'])}")
    if decision["reason"]:
        lines += ["", f"Reason: {plain(decision['reason'])}"]
    return "\n".join(lines)


@contextmanager
def _run(client: MlflowClient, name: str) -> Iterator[str]:
    with mlflow_errors(f"MLflow at {tracking_uri()}"):
        run_id = client.create_run(experiment_id(client), run_name=name).info.run_id
        status = "FAILED"
        try:
            yield run_id
            status = "FINISHED"
        finally:
            client.set_terminated(run_id, status)


def _log_scores(client: MlflowClient, run_id: str, summary: Summary, versions: Versions) -> None:
    data, count, rows = summary["data"]["uri"], summary["count"], summary["rows"]
    client.log_param(run_id, "data", data)
    client.log_param(run_id, "count", count)
    # One tag for each data set: the latest scores replace the last ones.
    tag = SCORES_TAG + hashlib.sha256(ascii(data).encode()).hexdigest()[:12]
    for row, name in zip(rows, short_names([row["model"] for row in rows]), strict=True):
        means = {metric: score["value"] for metric, score in row["scores"].items()}
        client.log_param(run_id, f"model_{name}", row["model"])
        # The first model's also go by the bare names, under which runs can be compared.
        for suffix in [f"_{name}", ""] if row is rows[1] else [f"_{name}"]:
            for metric, value in means.items():
                client.log_metric(run_id, metric + suffix, value)
        if version := versions.get(row["model"]):
            record = {"data": data, "count": count, "run_id": run_id, "metrics": means}
            write_record(client, version, tag, record)


def short_names(models: list[str]) -> list[str]:
    """Distinct, and in the few characters that MLflow allows: models:/harbour/3 is harbour-3."""
    names: list[str] = []
    for model in models:
        last_two = re.sub(r"\S*/(?=[^/\s]+/)|\.safetensors", "", model)
        name = re.sub(r"[^\w-]+", "-", last_two).strip("-")[-100:]
        while name in names:
            name += "-other"
        names.append(name)
    return names


def _log_files(client: MlflowClient, run_id: str, files: Files) -> None:
    store = client.get_run(run_id).info.artifact_uri
    with storage.naming(store), tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            Path(folder, name).write_bytes(content)
        client.log_artifacts(run_id, folder)
