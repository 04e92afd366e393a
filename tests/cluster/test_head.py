"""`clearway cluster`, and jobs submitted to it with Ray's own command."""

import shutil
import signal
import socket
import stat
from pathlib import Path

import pytest
import ray.train
import requests
from mlflow import MlflowClient

from cluster.processes import assert_all_end, family, listening_hosts, training_workers
from cluster.runs import TINY, assert_tracked_whole, saved_step, tiny_dataset, write_photos
from cluster.servers import running_head
from support import ROOT, assert_refused, clearway

UPLOAD = ["--working-dir", "."]


@pytest.fixture(scope="module")
def head():
    with running_head("--cpus", 2) as started:
        yield started
        members = family(started.running.pid)
        started.running.process.send_signal(signal.SIGINT)
        done = started.running.finish()
        assert (done.returncode, done.stderr) == (0, "")
        assert_all_end(members)
        assert not Path(started.env["RAY_TMPDIR"], "ray/ray_current_cluster").exists()


@pytest.fixture
def checkout(tmp_path):
    for name in ("jobs", "models", "platform"):
        leave = shutil.ignore_patterns("__pycache__", "*.safetensors")
        shutil.copytree(ROOT / name, tmp_path / "checkout" / name, ignore=leave)
    return tmp_path / "checkout"


def test_a_bare_submit_trains_in_the_folder_of_the_head(head, tmp_path):
    with head.submit("train", "--steps", 4, "--name", "bare", "demo", *TINY, cwd=tmp_path) as job:
        result = job.result()
    home = Path(head.env["HOME"], "home")
    assert result["model"].startswith("models:/demo/")
    assert_tracked_whole(uri := f"sqlite:///{home}/mlflow.db", result, home / "runs/bare")
    version = MlflowClient(uri, uri).get_model_version(*result["model"].split("/")[1:])
    assert f"({head.dashboard}/#/jobs/" in version.description

    token = Path(head.env["HOME"], ".ray/auth_token").read_text().strip()
    listed = requests.get(
        f"{head.dashboard}/api/train/v2/runs/v1", headers={"Authorization": f"Bearer {token}"}
    )
    assert {run["name"]: run["status"] for run in listed.json()["train_runs"]}["bare"] == "FINISHED"
    checkpoints = ray.train.Result.from_path(home / "runs/bare")
    assert checkpoints.metrics["validation/psnr"] == pytest.approx(result["psnr"], abs=1)
    with checkpoints.checkpoint.as_directory() as folder:
        assert saved_step(folder) == 4


def test_every_worker_runs_the_uploaded_code_and_listens_on_loopback(head, checkout, tmp_path):
    proof = tmp_path / "proof"
    proof.mkdir()
    for module in ("platform/clearway/training/loop.py", "models/clearway_models/metrics.py"):
        with (checkout / module).open("a") as source:
            source.write(f"\nimport os\nopen(f'{proof}/{{os.getpid()}}', 'a').write(__name__)\n")
    dataset, _ = tiny_dataset(tmp_path)
    folder = Path(head.env["HOME"], "home/runs/uploaded")
    arguments = ["--dataset", dataset, "--steps", 10**6, "--workers", 2, "--name", "uploaded"]
    options = [*UPLOAD, "--submission-id", "uploaded"]
    with head.submit("train", "demo", *TINY, *arguments, options=options, cwd=checkout) as job:
        job.until(lambda: saved_step(folder), "a checkpoint")
        workers = training_workers(head.running.pid)
        assert listening_hosts(head.running.pid) <= {"127.0.0.1", "::1"}
        with head.ray("job", "stop", "uploaded") as stop:
            assert stop.finish().returncode == 0
        log = job.finish().stdout
    assert len(workers) == 2
    for worker in workers:
        imported = (proof / str(worker.pid)).read_text()
        assert "clearway.training.loop" in imported and "clearway_models.metrics" in imported
    assert f"stopped and saved at step {saved_step(folder)}." in log
    assert_all_end(workers)


@pytest.mark.slow
def test_a_dataset_inside_the_upload_is_refused(head, checkout):
    write_photos(checkout / "photos", 3)
    arguments = ["--photos", "photos", "--dataset", "out"]
    with head.submit("simulate", *arguments, options=UPLOAD, cwd=checkout) as job:
        done = job.finish()
    assert done.returncode != 0
    assert "error: out is inside the job's --working-dir" in done.stdout


def test_the_head_wants_its_token(head):
    file = Path(head.env["HOME"], ".ray/auth_token")
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    jobs, token = f"{head.dashboard}/api/jobs/", file.read_text().strip()
    assert requests.get(jobs).status_code == 401
    assert requests.get(jobs, headers={"Authorization": f"Bearer {token}"}).ok
    assert token not in head.running.stdout + head.running.stderr


def test_the_head_is_told_its_provider_so_that_it_asks_no_cloud(head):
    node = family(head.running.pid)[1]
    assert node.environ()["RAY_USAGE_STATS_ENABLED"] == "0"
    assert "local" in Path(node.environ()["HOME"], "ray_bootstrap_config.yaml").read_text()
    assert not Path(head.env["HOME"], "ray_bootstrap_config.yaml").exists()


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert_refused(clearway("cluster", "--port", port), f"--port {port}", "in use")


@pytest.mark.slow
def test_a_killed_command_leaves_no_head():
    with running_head() as doomed:
        members = family(doomed.running.pid)
        assert any(each.name() == "raylet" for each in members)
        doomed.running.process.kill()
        assert_all_end(members)
