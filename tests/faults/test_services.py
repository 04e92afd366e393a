"""S3 and an MLflow server: in use, away for a while, and refusing."""

import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import torch

from clearway.cluster.head import free_port
from clearway.registry.tracking import Tracker, start_run
from clearway.registry.versions import register, registered_weights
from clearway.runtime import storage
from clearway.training.checkpoints import Checkpoint
from clearway_models.errors import ClearwayError
from cluster.processes import start_clearway
from cluster.runs import (
    TINY,
    assert_same_run,
    assert_tracked_whole,
    job_on,
    saved_step,
    tiny_dataset,
    train_here,
)
from cluster.servers import SECRET
from support import assert_refused, clearway

STREAMED = ["train.fresh=false", "train.memory_gb=0.0001"]


@pytest.fixture(scope="module")
def remote(s3):
    return tiny_dataset(s3.bucket())


def test_a_dataset_on_s3_has_the_samples_of_a_local_one(remote, dataset):
    assert remote[1].fingerprint == dataset[1].fingerprint


@pytest.mark.parametrize("seconds", [0, pytest.param(30, marks=pytest.mark.slow)])
def test_a_run_outlasts_both_servers(
    seconds, s3, mlflow_server, remote, dataset, tmp_path, monkeypatch, capsys
):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", mlflow_server.url)
    job = job_on(remote, s3.bucket() + "/run", "train.steps=20", *STREAMED)
    run_id = start_run(f"away-{seconds}", job, {})
    said = []

    def restart_once_missed(server, notice):
        def watch():
            while not any(notice in each for each in said):
                said.append(capsys.readouterr().err)
                time.sleep(0.1)
            time.sleep(seconds)
            server.start()

        server.kill()
        (thread := threading.Thread(target=watch, daemon=True)).start()
        return thread

    restarts = []
    with Tracker(run_id).running() as tracker:

        def observer(progress):
            tracker.log(progress)
            if progress.step == 6:
                restarts.append(restart_once_missed(s3, "s3://"))
                restarts.append(restart_once_missed(mlflow_server, "MLflow at"))

        assert train_here(job, observer)
        assert not mlflow_server.answers()  # So training never waited for it.
        model = register("demo", storage.read_bytes(f"{job.folder}/weights.safetensors"), run_id)
    for thread in restarts:
        thread.join()

    result = {"name": f"away-{seconds}", "run_id": run_id}
    assert_tracked_whole(mlflow_server.url, result, job.folder)
    best = Checkpoint.load(job.folder).best
    torch.testing.assert_close(dict(registered_weights(model).state), best, rtol=0, atol=0)
    pictures = [name for name in storage.list_files(mlflow_server.artifacts) if run_id in name]
    assert sum(name.endswith(".png") for name in pictures) == 2
    local = job_on(dataset, tmp_path / "local", "train.steps=20", *STREAMED)
    train_here(local)
    assert_same_run(job.folder, local.folder)


@pytest.mark.slow
def test_the_command_outlasts_thirty_seconds_without_either(s3, mlflow_server, remote):
    state = s3.bucket()
    folder, env = f"{state}/runs/away", mlflow_server.env | {"CLEARWAY_STORAGE": state}
    arguments = ["demo", *TINY, *STREAMED, "--dataset", remote[0], "--steps", 60, "--name", "away"]
    with start_clearway("train", *arguments, env=env) as run:
        run.until(lambda: saved_step(folder), "a checkpoint")
        s3.kill()
        mlflow_server.kill()
        time.sleep(30)
        s3.start()
        assert saved_step(folder) < 60
        mlflow_server.start()
        result = run.result()
        assert "Resuming" not in run.stderr
    assert_tracked_whole(mlflow_server.url, result, folder)


def test_an_outage_that_does_not_end_is_named(s3, monkeypatch):
    uri = s3.bucket() + "/file"
    storage.write_bytes(uri, b"kept")
    monkeypatch.setenv("CLEARWAY_OUTAGE_SECONDS", "0")
    s3.kill()
    try:
        with pytest.raises(ClearwayError, match=f"{uri}: Could not connect"):
            storage.write_bytes(uri, b"lost")
    finally:
        s3.start()
    monkeypatch.delenv("CLEARWAY_OUTAGE_SECONDS")
    assert storage.read_bytes(uri) == b"kept"


def test_a_wrong_s3_key_is_refused_without_waiting(remote):
    env = {"AWS_SECRET_ACCESS_KEY": SECRET + "-wrong"}
    done = clearway("train", "demo", "--dataset", remote[0], env=env)
    assert_refused(done, remote[0], "access denied", "credentials")
    assert "Waiting" not in done.stderr and SECRET not in done.stderr


def test_a_wrong_mlflow_password_is_refused_before_simulating(dataset, home):
    class Refuser(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(401)

    with HTTPServer(("127.0.0.1", 0), Refuser) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        place = f"127.0.0.1:{server.server_port}"
        env = {"MLFLOW_TRACKING_URI": f"http://me:hunter2@{place}"}
        done = clearway("train", "demo", "--photos", f"{dataset[0]}/../photos", env=env)
        server.shutdown()
    assert_refused(done, f"MLflow at http://{place}", "access denied")
    assert "hunter2" not in done.stderr and "Waiting" not in done.stderr
    assert not (home / "datasets").exists()


def test_an_mlflow_that_never_answered_is_not_waited_for(dataset, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{free_port()}")
    with pytest.raises(ClearwayError, match=r"MLflow at .*no answer.*refused"):
        start_run("lost", job_on(dataset, tmp_path), {})
    assert "Waiting" not in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (f"s3://KEY:{SECRET}@bucket/a: denied", "s3://bucket/a: denied"),
        ("postgresql://me:p@ss@db:5432/mlflow", "postgresql://db:5432/mlflow"),
        ("http://host:5000/photo@2x.png", "http://host:5000/photo@2x.png"),
        ("s3://bucket/photo@2x.png", "s3://bucket/photo@2x.png"),
    ],
)
def test_a_login_is_cut_from_a_uri(text, shown):
    assert storage.redact(text) == shown
