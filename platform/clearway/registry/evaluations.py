"""Logs an evaluation as an MLflow run, and its scores on the versions that it scored."""

import hashlib
import tempfile
from collections.abc import Mapping
from pathlib import Path

from mlflow import MlflowClient

from clearway.evaluation.summary import Summary
from clearway.registry.catalog import SCORES_TAG, Version, write_record
from clearway.registry.client import experiment_id, mlflow_errors, tracking_uri
from clearway.runtime import storage


def log_evaluation(
    client: MlflowClient,
    summary: Summary,
    files: Mapping[str, bytes],
    versions: Mapping[str, Version],
) -> str:
    """Returns the run's id. `versions` holds the rows that are registered versions."""
    data = summary["data"]["uri"]
    with mlflow_errors(f"MLflow at {tracking_uri()}"):
        name = f"evaluate {data.rsplit('/', 1)[-1]}"
        run_id = client.create_run(experiment_id(client), run_name=name).info.run_id
        status = "FAILED"
        try:
            _fill_run(client, run_id, summary, files)
            status = "FINISHED"
        finally:
            client.set_terminated(run_id, status)
    # One tag for each data set: the latest scores replace the last ones.
    tag = SCORES_TAG + hashlib.sha256(ascii(data).encode()).hexdigest()[:12]
    for row in summary["rows"]:
        if version := versions.get(row["model"]):
            means = {metric: score["value"] for metric, score in row["scores"].items()}
            record = {"data": data, "count": summary["count"], "run_id": run_id, "metrics": means}
            write_record(client, version, tag, record)
    return run_id


def _fill_run(
    client: MlflowClient, run_id: str, summary: Summary, files: Mapping[str, bytes]
) -> None:
    client.log_param(run_id, "data", summary["data"]["uri"])
    client.log_param(run_id, "count", summary["count"])
    for number, row in enumerate(summary["rows"]):
        # Rows go by number, since MLflow allows few characters in a metric's name.
        client.log_param(run_id, f"model_{number}" if number else "model_input", row["model"])
        suffix = {0: "_input", 1: ""}.get(number, f"_{number}")
        for metric, score in row["scores"].items():
            client.log_metric(run_id, metric + suffix, score["value"])
    store = client.get_run(run_id).info.artifact_uri
    with storage.naming(store), tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            Path(folder, name).write_bytes(content)
        client.log_artifacts(run_id, folder)
