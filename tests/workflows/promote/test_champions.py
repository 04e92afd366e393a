import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import clearway
from clearway.registry.aliases import current_champion, make_champion
from clearway.registry.catalog import Version
from clearway.registry.client import connect, experiment_id
from clearway.registry.versions import register
from evaluation.samples import picture, psnr_of, run, run_json
from support import assert_refused, random_weights


def veil_left(name):
    served = clearway.load(f"models:/{name}@champion").restore(picture() + 40)
    return np.mean(served - picture())


def test_rollback_walks_back_through_every_champion(name, version, pairs):
    first, second, third = version(10), version(20), version(30)
    assert_refused(run("rollback", name), "no champion")
    for model in (first, second, third, third, first):
        run_json("promote", model, "--pairs", pairs, "--force")
    assert [run_json("rollback", name)["champion"] for _ in range(3)] == [third, second, first]
    assert veil_left(name) == 30
    run_json("rollback", name)
    assert veil_left(name) == 37  # The shipped model's.
    assert_refused(run("rollback", name), "no previous champion")


def test_the_shipped_model_is_promoted_through_the_same_gates(name, version, shipped, pairs):
    command = ("promote", "default", "--name", name, "--pairs", pairs)
    first = run_json(*command)["champion"]
    assert run_json(*command)["outcome"] == "unchanged"
    run_json("promote", version(20), "--pairs", pairs)
    assert_refused(run(*command), f"{first} was refused")
    shipped(30)  # An upgrade.
    assert veil_left(name) == 20
    assert run_json(*command)["champion"] == f"models:/{name}/3"
    assert veil_left(name) == 10
    assert [each["shipped"] for each in run_json("models", name)["versions"]] == [True, False, True]


def test_an_alias_moved_by_hand_has_nothing_behind_it(name, version):
    version(10)
    connect().set_registered_model_alias(name, "champion", "1")
    assert_refused(run("rollback", name), "no previous champion")


def test_a_deleted_experiment_is_followed_by_another(name, version, pairs, monkeypatch):
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", name)
    client, model = connect(), version(10)
    client.delete_experiment(experiment_id(client))
    run_id = run_json("promote", model, "--pairs", pairs)["run_id"]
    assert client.get_experiment(client.get_run(run_id).info.experiment_id).name == f"{name}-2"
    assert client.get_experiment_by_name(name).lifecycle_stage == "deleted"


HOST = """
import os, sys, clearway

def variables():
    return {name: value for name, value in os.environ.items() if "MLFLOW" in name}

before = variables()
clearway.load("clahe"), clearway.load(sys.argv[1])
import clearway.serving, mlflow
assert variables() == before, variables()
assert not mlflow.is_tracking_uri_set()
"""


def test_loading_leaves_the_host_programs_mlflow_alone(name):
    client = connect()
    run_id = client.create_run(experiment_id(client)).info.run_id
    model = register(name, random_weights("default").to_bytes(), run_id)
    host = {key: value for key, value in os.environ.items() if "MLFLOW" not in key}
    host["DO_NOT_TRACK"] = "true"
    subprocess.run([sys.executable, "-c", HOST, model], env=host, check=True)


def test_a_champion_that_changed_during_scoring_is_not_replaced(name, version, pairs):
    run_json("promote", version(10), "--pairs", pairs)
    version(20)
    with pytest.raises(clearway.ClearwayError, match="changed while"):
        make_champion(connect(), Version(name, 2), None, {"outcome": "promoted"})
    assert current_champion(connect(), name) == Version(name, 1)


def test_models_lists_versions_aliases_and_scores(name, version, pairs):
    first, second = version(20), version(30)
    run_json("promote", first, "--pairs", pairs)
    both = ("--model", f"models:/{name}@champion", "--model", second)
    run_json("evaluate", *both, "--pairs", pairs)
    listing = run_json("models", name)
    assert listing["champion"] == first
    assert [entry["aliases"] for entry in listing["versions"]] == [["champion"], []]
    found = [record["metrics"]["psnr"] for v in listing["versions"] for record in v["scores"]]
    assert found == pytest.approx([psnr_of(20), psnr_of(10)])
    line = next(line for line in run("models").stdout.splitlines() if line.startswith(first))
    assert "champion" in line and f"psnr {psnr_of(20):.2f}" in line


@pytest.mark.parametrize(("curve", "best"), [((20, 21.5, 19), 1), ((21.5, 20, 21.5), 0)])
def test_a_version_shows_the_validation_that_chose_its_weights(name, version, curve, best):
    version(10)
    client = connect()
    run_id = client.get_model_version(name, "1").run_id
    for step, psnr in enumerate(curve):
        client.log_metric(run_id, "validation/psnr", psnr, step=step)
        client.log_metric(run_id, "validation/ssim", 0.5 + step / 10, step=step)
    assert f"psnr 21.5, ssim {0.5 + best / 10:g} on training's" in run("models", name).stdout


def test_an_unknown_name_is_text_and_is_named(name, version):
    version(10)
    assert_refused(run("models", f"{name}' OR name LIKE '%"), "no registered model")
    assert_refused(run("rollback", "absent"), "absent")


def test_decisions_from_an_earlier_release_are_listed_and_rolled_back(name, version):
    client = connect()
    stored = json.loads(Path(__file__).with_name("stored-tags.json").read_bytes())
    for number, tags in stored.items():
        version(10 * int(number))
        for tag, text in tags.items():
            client.set_model_version_tag(name, number, tag, text)
    client.set_registered_model_alias(name, "champion", "2")
    assert "forced" in run("models", name).stdout
    assert run_json("rollback", name)["champion"] == f"models:/{name}/1"
    decisions = run_json("models", name)["versions"][1]["decisions"]
    assert {each["outcome"] for each in decisions} == {"forced", "rolled back"}


def test_records_from_a_newer_clearway_are_not_misread(name, version):
    version(10)
    client = connect()
    client.set_model_version_tag(name, "1", "clearway.scores.x", '{"version": 2}')
    assert_refused(run("models", name), "newer Clearway")
    client.delete_registered_model(name)
