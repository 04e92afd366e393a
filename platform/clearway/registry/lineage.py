"""Where a model came from, as links in its run's description, which its version then takes."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, InputTag, Run
from mlflow.utils.mlflow_tags import MLFLOW_DATASET_CONTEXT, MLFLOW_PARENT_RUN_ID, MLFLOW_RUN_NOTE

from clearway.registry.markdown import run_link, version_link
from clearway.registry.versions import versions_holding
from clearway.restoration.loading import read_weights
from clearway.runtime import storage

if TYPE_CHECKING:
    from clearway.training.loop import Job

DATASET_FILE, START_FILE = "dataset.json", "from.safetensors"


def add_line(client: MlflowClient, run_id: str, line: str) -> None:
    """To the run's description, unless it is there."""
    lines = client.get_run(run_id).data.tags.get(MLFLOW_RUN_NOTE, "").splitlines()
    client.set_tag(run_id, MLFLOW_RUN_NOTE, "\n".join(dict.fromkeys([*lines, f"- {line}"])))


def _start(client: MlflowClient, run: Run, job: Job) -> str:
    if job.initial is None:
        return "Trained from scratch"
    weights = job.initial.to_bytes()
    if versions := versions_holding(client, weights):
        return f"Tuned from {version_link(versions[0])}"
    with TemporaryDirectory() as scratch:  # Not registered, so the run keeps them.
        (file := Path(scratch, START_FILE)).write_bytes(weights)
        client.log_artifact(run.info.run_id, str(file))
    shipped = weights == read_weights("default").to_bytes()
    origin = "the shipped model" if shipped else "a weights file"
    return f"Tuned from {run_link(origin, run, START_FILE)}"


def log_lineage(client: MlflowClient, run: Run, job: Job, uri: str) -> None:
    run_id, data = run.info.run_id, job.data
    facts = {"uri": uri, "fingerprint": data.fingerprint, "training_samples": data.samples}
    kind = "local" if storage.is_local(uri) else uri.partition(":")[0]
    dataset = Dataset(uri.rpartition("/")[2] or "data", data.fingerprint, kind, json.dumps(facts))
    context = [InputTag(MLFLOW_DATASET_CONTEXT, "training")]
    client.log_inputs(run_id, [DatasetInput(dataset, context)])
    if parent_id := run.data.tags.get(MLFLOW_PARENT_RUN_ID):
        sweep = client.get_run(parent_id)
        client.set_tag(run_id, MLFLOW_RUN_NOTE, sweep.data.tags.get(MLFLOW_RUN_NOTE, ""))
        add_line(client, run_id, f"A trial of the sweep {run_link(sweep.info.run_name, sweep)}")
        return
    client.log_dict(run_id, facts, DATASET_FILE)
    add_line(client, run_id, _start(client, run, job))
    add_line(client, run_id, f"Dataset {run_link(uri, run, DATASET_FILE)}")
