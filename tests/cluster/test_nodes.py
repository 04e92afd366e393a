"""A head and a second node, with S3 and an MLflow server. Every job goes by `ray job submit`."""

import json
import secrets
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import pytest
import requests

from clearway.datasets.manifest import read_manifest
from clearway.runtime import storage
from clearway.training.checkpoints import Checkpoint
from cluster.processes import Background, family, kill, listening_hosts, training_workers
from cluster.runs import (
    TINY,
    assert_tracked_whole,
    job_on,
    saved_step,
    tiny_dataset,
    train_here,
    write_photos,
)
from cluster.servers import KEY, S3, SECRET, Head, Mlflow
from support import ROOT

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with (
        TemporaryDirectory(dir="/tmp") as folder,  # Short, for Ray's Unix sockets.
        S3(tmp_path_factory.mktemp("s3")) as s3,
        Mlflow(tmp_path_factory.mktemp("mlflow"), bucket := s3.bucket(), proxied=True) as tracker,
    ):
        env = {"HOME": folder, "RAY_TMPDIR": folder, "RAY_AUTH_TOKEN": secrets.token_hex(32)}
        state = tracker.env | {"CLEARWAY_STORAGE": bucket, "CLEARWAY_HOME": f"{folder}/head"}
        command = [sys.executable, "-P", ROOT / "tests/cluster/two_nodes.py", f"{folder}/second"]
        with Background(*command, env=env | state, cwd=ROOT) as nodes:
            head = Head(nodes, env)
            env["RAY_API_SERVER_ADDRESS"] = head.dashboard
            yield SimpleNamespace(bucket=bucket, tracker=tracker, head=head)
        assert not Path(folder, "second").exists()


@pytest.fixture(scope="module")
def dataset(site):
    return tiny_dataset(site.bucket)[0]


def assert_no_credentials(site):
    token = site.head.env["RAY_AUTH_TOKEN"]
    jobs = requests.get(
        f"{site.head.dashboard}/api/jobs/", headers={"Authorization": f"Bearer {token}"}
    )
    assert "python jobs/" in jobs.text
    logs = Path(site.head.env["RAY_TMPDIR"], "ray/session_latest/logs").rglob("*")
    files = [*(str(each) for each in logs if each.is_file()), f"{site.tracker.folder}/mlflow.db"]
    files += [storage.join(site.bucket, name) for name in storage.list_files(site.bucket)]
    for name, data in [("jobs", jobs.content), *((f, storage.read_bytes(f)) for f in files)]:
        assert SECRET.encode() not in data and KEY.encode() not in data, name


def test_photos_on_s3_are_simulated_to_s3(site, dataset):
    arguments = ["--photos", f"{site.bucket}/photos", "--dataset", f"{site.bucket}/simulated"]
    with site.head.submit("simulate", "demo", *TINY, *arguments) as job:
        assert job.result()["fingerprint"] == read_manifest(dataset).fingerprint


def test_training_on_both_nodes_outlives_one(site, dataset, tmp_path):
    folder, steps = f"{site.bucket}/runs/spread", 20
    arguments = ["--dataset", dataset, "--steps", steps, "--workers", 2, "--name", "spread"]
    # No --working-dir: nodes on one machine would unpack it over each other.
    with site.head.submit("train", "demo", *TINY, *arguments) as job:
        job.until(lambda: saved_step(folder), "a checkpoint")
        raylets = json.loads(site.head.running.stdout.splitlines()[-1])["pids"]
        assert [len(training_workers(pid)) for pid in raylets] == [1, 1]
        assert listening_hosts(site.head.running.pid) <= {"127.0.0.1", "::1"}
        kill(family(raylets[1]))
        result = job.result()
        assert "Resuming from step" in job.stdout
    assert_tracked_whole(site.tracker.url, result, folder)
    assert_no_credentials(site)

    # The batch and the rate mean what they do for one worker: only rounding differs.
    alone = job_on((dataset, read_manifest(dataset)), tmp_path, f"train.steps={steps}")
    train_here(alone, lambda progress: progress.step >= 10)
    ours, theirs = (
        [record["loss/total"] for record in Checkpoint.load(each).history[:10]]
        for each in (folder, alone.folder)
    )
    assert ours == pytest.approx(theirs, rel=1e-3)


def test_a_sweep_keeps_its_state_on_s3(site, dataset):
    arguments = ["--dataset", dataset, "--steps", 4, "--trials", 1]
    with site.head.submit("tune", "demo", *TINY, *arguments, "--name", "swept") as job:
        result = job.result()
    assert result["trials"] == 1 and result["model"].startswith("models:/demo/")
    stored = storage.list_files(f"{site.bucket}/sweeps/swept")
    assert sum(name.endswith("trial.json") for name in stored) == 1
    assert_no_credentials(site)


def test_a_folder_on_one_node_is_refused(site, tmp_path):
    photos = write_photos(tmp_path / "photos", 3)
    with site.head.submit("train", "demo", *TINY, "--photos", photos) as job:
        done = job.finish()
    assert done.returncode != 0
    assert "is on one node's disk" in done.stdout and "Traceback" not in done.stdout
    assert not storage.exists(f"{site.bucket}/datasets")
