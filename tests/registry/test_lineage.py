"""What MLflow tells of a model and of a killed run."""

import re
from dataclasses import replace

import mlflow.pyfunc
import numpy as np
import pytest

import clearway
from clearway.registry.client import connect, experiment_id
from clearway.registry.resolve import load_weights
from clearway.registry.sweeps import SweepRun
from clearway.registry.tracking import start_run
from clearway.registry.versions import register
from clearway.training.runs import claim
from clearway.workflows.watchdog import close_abandoned_runs
from cluster.runs import job_on, tiny_dataset
from support import ROOT, scene


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    return job_on(tiny_dataset(tmp_path_factory.mktemp("data"), count=3), "unused")


def links_of(job, start):
    """Those of a version that was tuned from `start`, by their text."""
    weights = load_weights(start)
    run_id = start_run(
        "tuned", replace(job, initial=weights), {"data": "memory://key:secret@b/set"}
    )
    name, number = register("mine", weights.to_bytes() + b" ", run_id).split("/")[1:]
    story = connect().get_model_version(name, number).description
    assert "secret" not in story + str(connect().get_run(run_id).inputs)
    return run_id, dict(re.findall(r"\[(.*?)\]\(([^?)]*)", story))


def test_a_version_links_to_the_model_that_it_was_tuned_from(job):
    run_id, links = links_of(job, "default")
    assert links["tuned"].endswith(f"/runs/{run_id}")
    page, _, file = links["the shipped model"].partition("/artifacts/")
    kept = load_weights(connect().download_artifacts(run_id, file))
    assert page == links["tuned"] and kept.to_bytes() == load_weights("default").to_bytes()

    base = register("base", kept.to_bytes(), start_run("base", job, {}))
    assert links_of(job, base)[1][base] == "#/models/base/versions/1"


def test_a_version_of_the_first_release_opens_and_gets_a_successor(job):
    client, stored = connect(), ROOT / "tests/stored/v1"
    run = client.create_run(experiment_id(client)).info
    client.log_artifacts(run.run_id, str(stored / "model"), "model")
    client.create_registered_model("old")
    client.create_model_version("old", f"{run.artifact_uri}/model", run.run_id)

    expected = clearway.load(str(stored / "weights.safetensors"), "cpu").restore(scene(0))
    assert np.array_equal(clearway.load("models:/old/1", "cpu").restore(scene(0)), expected)
    assert np.array_equal(
        mlflow.pyfunc.load_model("models:/old/1").predict([scene(0)])[0], expected
    )
    weights = load_weights("models:/old/1")
    tuned = start_run("next", replace(job, initial=weights), {})
    assert register("old", weights.to_bytes(), tuned) == "models:/old/2"


def test_only_the_runs_that_nothing_works_on_are_marked_as_killed(job, home):
    def statuses():
        close_abandoned_runs()
        return [connect().get_run(each).info.status for each in (sweep, trial, foreign)]

    sweep, foreign = (start_run("mine", job, {}) for _ in range(2))
    trial = SweepRun(sweep, "mine", "data").open_trial(0, job).run_id
    with claim(folder := str(home / "sweeps/mine"), "mine") as record:
        record.tracking_id = sweep
        record.save(folder)
        assert statuses() == ["RUNNING"] * 3
    assert statuses() == ["KILLED", "KILLED", "RUNNING"]
    assert connect().get_run(trial).data.tags["trial.state"] == "interrupted"
