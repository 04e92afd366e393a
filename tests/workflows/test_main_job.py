"""From photos to a registered model, through the command line, on a real Ray and MLflow."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from clearway.config.recipes import load_config
from clearway.datasets.building import build_dataset, plan_dataset
from clearway.registry.client import connect
from support import ROOT, assert_refused, clearway, photo_folder, result_of, scene

SMALL = ["train.crop=64", "train.batch=2", "validation.rounds=2"]


@pytest.fixture
def photos(tmp_path):
    return photo_folder(tmp_path / "photos", 8, 64, 80)


def test_ray_simulates_what_one_process_does_and_a_rerun_changes_nothing(photos, tmp_path):
    arguments = ["simulate", "--photos", photos, "--dataset", tmp_path / "set", "data.draws=5"]
    first = result_of(*arguments)
    alone = plan_dataset(load_config(None, ["data.draws=5"]), str(photos), None, None)
    assert (first["samples"], first["fingerprint"]) == (40, build_dataset(alone).fingerprint)
    written = {file: file.stat().st_mtime_ns for file in (tmp_path / "set").rglob("*")}
    assert result_of(*arguments) == first
    assert written == {file: file.stat().st_mtime_ns for file in (tmp_path / "set").rglob("*")}


def test_the_demo_learns_is_tracked_and_restores_from_the_registry(tmp_path):
    command = [sys.executable, ROOT / "jobs/train.py", "--steps", "40", "--json"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 0 and "demo" in done.stderr, done.stderr
    result = json.loads(done.stdout)
    assert (result["model"], result["resumed_from"]) == ("models:/demo/1", 0)
    assert result["psnr"] > result["input_psnr"] + 3
    assert [entry.name for entry in tmp_path.iterdir()] == ["home"]

    client, run_id = connect(), result["run_id"]
    (run,) = client.search_runs([client.get_run(run_id).info.experiment_id])
    assert (run.info.status, run.data.params["train.steps"]) == ("FINISHED", "40")
    assert run.data.tags["dataset.fingerprint"] and run.data.tags["clearway.code"]
    assert [each.step for each in client.get_metric_history(run_id, "loss/total")] == [
        *range(1, 41)
    ]
    assert len(client.list_artifacts(run_id, "before-after")) == 4

    import mlflow.pyfunc

    hazy = scene(0, 37, 51) // 2 + 110
    Image.fromarray(hazy).save(tmp_path / "hazy.png")
    output = tmp_path / "clear.png"
    result_of("restore", tmp_path / "hazy.png", "-o", output, "--model", result["model"])
    served = mlflow.pyfunc.load_model(result["model"]).predict(hazy[None])[0]
    assert np.abs(served.astype(int) - np.array(Image.open(output))).max() <= 1
    assert served.std() > hazy.std()


@pytest.mark.parametrize(
    "recipe", ["dadfnet", pytest.param("cross-consistency", marks=pytest.mark.slow)]
)
def test_a_paper_network_trains_on_two_workers(photos, recipe):
    result = result_of("train", recipe, "--photos", photos, "--workers", 2, "--steps", 4, *SMALL)
    assert (result["model"], result["workers"]) == (f"models:/{recipe}/1", 2)


def test_a_corrupt_photo_is_named(photos, tmp_path):
    (photos / "torn.jpg").write_bytes(b"\xff\xd8\xff\xe0 not a photo")
    assert_refused(
        clearway("simulate", "--photos", photos, "--dataset", tmp_path / "s"), "torn.jpg"
    )


@pytest.mark.parametrize(
    ("count", "arguments", "cause"),
    [
        (0, [], "no photos"),
        (1, [], "at least two"),
        (2, ["--workers", 2], "only 1 training samples"),
        (4, ["--workers", 999], "999 workers"),
        (4, ["train.stpes=3"], "train.steps"),
        (4, ["dadfnet", "--from", "default"], "'default' network"),
    ],
)
def test_a_run_that_cannot_work_is_refused(tmp_path, count, arguments, cause):
    folder = photo_folder(tmp_path / "photos", count)
    assert_refused(clearway("train", "--photos", folder, *arguments, timeout=120), cause)


def test_an_experiment_is_not_scored_on_its_training_photos(photos, tmp_path):
    copies = shutil.copytree(photos, tmp_path / "copies")
    done = clearway("ablate", "haze", "--photos", photos, "--test", copies, "--steps", 1)
    assert_refused(done, copies, "training photos too", ".png")


@pytest.mark.slow
def test_an_experiment_writes_its_table(photos, tmp_path):
    (tmp_path / "mine.yaml").write_text(
        "dataset: cross-consistency\n"
        "runs: {small: {recipe: demo}}\n"
        "chains: {twice: [small, small]}\n"
    )
    tests = photo_folder(tmp_path / "others", 2, 40, 50)
    options = ["--photos", photos, "--test", tests, "--steps", 20, *SMALL[:2]]
    result = result_of("ablate", tmp_path / "mine.yaml", *options)
    assert [table["count"] for table in result["sets"].values()] == [1, 2]
    untouched, small, twice = result["sets"]["held-out photos"]["rows"]
    assert small["psnr"] > untouched["psnr"] and twice["psnr"] != small["psnr"]
    with open(result["table"]) as table:
        assert f"| small | {small['psnr']:.2f} |" in table.read()
