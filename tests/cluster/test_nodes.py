"""A head and a second node, with S3 and an MLflow server. Every job goes by `ray job submit`."""

from pathlib import Path
from types import SimpleNamespace

import pytest
import requests

from clearway import storage
from clearway.cluster.environment import variables
from clearway.cluster.head import local_node
from clearway.datasets.manifest import read_manifest
from clearway.training.checkpoints import Checkpoint
from cluster.processes import family, kill, training_workers
from cluster.runs import TINY, assert_tracked_whole, job_on, saved_step, train_here, write_photos
from cluster.servers import KEY, S3, SECRET, Mlflow, running_head

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with (
        S3(tmp_path_factory.mktemp("s3")) as s3,
        Mlflow(tmp_path_factory.mktemp("mlflow"), bucket := s3.bucket(), proxied=True) as tracker,
        running_head("--cpus", 1, env=tracker.env | {"CLEARWAY_STORAGE": bucket}) as head,
    ):
        yield SimpleNamespace(bucket=bucket, tracker=tracker, head=head)


@pytest.fixture
def node(site, tmp_path):
    """It has a home of its own, and of the cluster's settings only those for S3."""
    with (
        variables(site.head.env | {"CLEARWAY_HOME": str(tmp_path / "node")}),
        local_node([f"--address={site.head.address}", "--num-cpus=1"]) as started,
    ):
        yield started
    assert not (tmp_path / "node").exists()


@pytest.fixture
def dataset(site, node):
    uri = f"{site.bucket}/dataset"
    if not storage.exists(uri):
        arguments = ["--photos", write_photos(f"{site.bucket}/photos"), "--dataset", uri]
        with site.head.submit("simulate", "demo", *TINY, *arguments) as job:
            assert job.result()["samples"] == 40
    return uri


def assert_no_credentials(site):
    token = Path(site.head.env["HOME"], ".ray/auth_token").read_text().strip()
    jobs = requests.get(
        f"{site.head.dashboard}/api/jobs/", headers={"Authorization": f"Bearer {token}"}
    )
    assert "jobs/simulate.py" in jobs.text
    logs = Path(site.head.env["RAY_TMPDIR"], "ray/session_latest/logs").rglob("*")
    files = [*(str(each) for each in logs if each.is_file()), f"{site.tracker.folder}/mlflow.db"]
    files += [storage.join(site.bucket, name) for name in storage.list_files(site.bucket)]
    for name, data in [("jobs", jobs.content), *((f, storage.read_bytes(f)) for f in files)]:
        assert SECRET.encode() not in data and KEY.encode() not in data, name


def test_training_on_both_nodes_outlives_one(site, node, dataset, tmp_path):
    folder, steps = f"{site.bucket}/runs/spread", 100
    arguments = ["--dataset", dataset, "--steps", steps, "--workers", 2, "--name", "spread"]
    with site.head.submit("train", "demo", *TINY, *arguments) as job:
        job.until(lambda: saved_step(folder), "a checkpoint")
        assert [len(training_workers(pid)) for pid in (site.head.running.pid, node.pid)] == [1, 1]
        kill(family(node.pid))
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
    arguments = ["--dataset", dataset, "--steps", 4, "--trials", 2, "--parallel", 2]
    with site.head.submit("tune", "demo", *TINY, *arguments, "--name", "swept") as job:
        result = job.result()
    assert result["trials"] == 2 and result["model"].startswith("models:/demo/")
    stored = storage.list_files(f"{site.bucket}/sweeps/swept")
    assert sum(name.endswith("trial.json") for name in stored) == 2
    assert_no_credentials(site)


def test_a_folder_on_one_node_is_refused(site, node, tmp_path):
    photos = write_photos(tmp_path / "photos", 3)
    with site.head.submit("train", "demo", *TINY, "--photos", photos) as job:
        done = job.finish()
    assert done.returncode != 0
    assert "is on one node's disk" in done.stdout and "Traceback" not in done.stdout
    assert not storage.exists(f"{site.bucket}/datasets")
