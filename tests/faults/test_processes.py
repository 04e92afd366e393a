"""Workers, drivers and simulations that are killed or asked to stop, under a real Ray."""

import os
import signal
from pathlib import Path

import pytest
import torch
from mlflow import MlflowClient

from clearway.cluster.placement import place
from clearway.datasets.building import build_dataset, plan_dataset
from clearway.training.learner import build_objective
from clearway.training.optimizers import stage_steps
from cluster.processes import assert_all_end, family, start_clearway, training_workers
from cluster.runs import (
    TINY,
    assert_same_run,
    assert_tracked_whole,
    job_on,
    saved_step,
    tiny_config,
    train_here,
    write_photos,
)
from support import assert_refused

pytestmark = pytest.mark.slow


def start_training(dataset, name, *arguments, recipe="demo"):
    return start_clearway(
        "train", recipe, *TINY, *arguments, "--dataset", dataset[0], "--name", name
    )


def until_saved_beyond(run, folder, step):
    return run.until(lambda: (saved := saved_step(folder)) > step and saved, "a checkpoint")


@pytest.mark.longest
def test_a_worker_killed_in_each_stage_changes_nothing(dataset, home):
    recipe, steps = "cross-consistency", 20
    settings = ["network.options.pretrained=false", "train.crop=64", "train.checkpoint_every=4"]
    stages = build_objective(tiny_config(*settings, recipe=recipe)).stages()
    arguments = [*settings, "--steps", steps, "--workers", 2]
    with start_training(dataset, "broken", *arguments, recipe=recipe) as run:
        for victim, stage in enumerate(stage_steps([each.share for each in stages], steps)):
            saved = until_saved_beyond(run, home / "runs/broken", stage.start)
            training_workers(run.pid)[victim].kill()
            assert saved in stage
            run.until(lambda seen=victim: run.stderr.count("Resuming") > seen, "a restart")
        result = run.result()
        assert run.stderr.count("Resuming from step") == len(stages) == 2
    assert_tracked_whole(f"sqlite:///{home}/mlflow.db", result, home / "runs/broken")
    with start_training(dataset, "whole", *arguments, recipe=recipe) as run:
        run.result()
    assert_same_run(home / "runs/broken", home / "runs/whole")


@pytest.mark.longest
def test_a_driver_killed_then_interrupted_ends_as_an_unbroken_run(dataset, home, tmp_path):
    folder, step, steps = home / "runs/mine", 0, 60
    blows = {signal.SIGKILL: os.kill, signal.SIGINT: os.killpg}  # test_head.py sends SIGTERM.
    for blow, send in blows.items():
        with start_training(dataset, "mine", "--steps", steps) as run:
            seen = until_saved_beyond(run, folder, step)
            members = family(run.pid)
            assert any(each.name() == "raylet" for each in members)
            send(run.pid, blow)
            done = run.finish()
            assert_all_end(members)
        assert not step or f"Resuming from step {step}." in done.stderr
        step = saved_step(folder)
        if blow != signal.SIGKILL:
            assert_refused(done, f"stopped and saved at step {step}.", "--name mine")
            assert step > seen
    with start_training(dataset, "mine", "--steps", steps) as run:
        result = run.result()
    assert result["resumed_from"] == step < steps
    assert_tracked_whole(f"sqlite:///{home}/mlflow.db", result, folder)

    torch.set_num_threads(place(1).threads)
    train_here(job_on(dataset, tmp_path / "whole", f"train.steps={steps}"))
    assert_same_run(folder, tmp_path / "whole")


def test_ctrl_c_before_the_first_step_leaves_no_process(dataset):
    with start_training(dataset, "early", "--steps", 10**6) as run:
        run.until(lambda: training_workers(run.pid), "a worker")
        members = family(run.pid)
        os.killpg(run.pid, signal.SIGINT)
        assert_refused(run.finish())
        assert_all_end(members)


def test_a_workers_complaint_reaches_the_user_without_a_restart(dataset, home):
    checkpoint = home / "runs/cut/checkpoint.safetensors"
    train_here(job_on(dataset, checkpoint.parent, "train.steps=8"), lambda _: True)
    checkpoint.write_bytes(checkpoint.read_bytes()[:-1000])
    with start_training(dataset, "cut", "--steps", 8, "--workers", 2) as run:
        done = run.finish()
    assert_refused(done)
    assert done.stderr.splitlines()[-1].startswith(f"error: {checkpoint}: truncated")
    client = MlflowClient(f"sqlite:///{home}/mlflow.db")
    (tracked,) = client.search_runs([client.get_experiment_by_name("clearway").experiment_id])
    assert tracked.info.status == "FAILED"


def test_a_killed_simulation_makes_only_the_missing_shards(tmp_path):
    photos, uri = write_photos(tmp_path / "photos", 40), tmp_path / "dataset"
    command = ["simulate", "demo", *TINY, "data.draws=16", "--photos", photos, "--dataset", uri]

    def shards():
        return {file: file.stat().st_ino for file in Path(uri).glob("shards/*.parquet")}

    with start_clearway(*command) as run:
        run.until(lambda: len(shards()) >= 3, "a few shards")
    before = shards()
    assert len(before) < 40 and not (uri / "manifest.json").exists()
    with start_clearway(*command) as run:
        result = run.result()
    assert before.items() < shards().items() and len(shards()) == 40
    plan = plan_dataset(tiny_config("data.draws=16"), photos, None, str(tmp_path / "unbroken"))
    assert result["fingerprint"] == build_dataset(plan).fingerprint


def test_two_jobs_start_at_once_on_a_fresh_home(home):
    command = ["train", "demo", *TINY, "--steps", 4]
    assert not home.exists()
    with start_clearway(*command) as first, start_clearway(*command) as second:
        results = [first.result(), second.result()]
    assert {each["model"] for each in results} == {"models:/demo/1", "models:/demo/2"}
    for each in results:
        assert_tracked_whole(f"sqlite:///{home}/mlflow.db", each, home / "runs" / each["name"])
