"""Every release must open the samples that earlier ones wrote."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from clearway.config.recipes import load_config
from clearway.datasets.manifest import read_manifest
from clearway.datasets.shards import IMAGES, read_samples, shards_intact
from clearway.media.photos import read_rgb
from clearway.restoration.loading import load_restorer, read_weights
from clearway.sweeps.trials import read_trials
from clearway.training.checkpoints import CHECKPOINT, Checkpoint
from clearway.training.data import from_dataset
from clearway.training.loop import WEIGHTS, Job
from clearway.training.runs import claim, describe
from clearway_models.errors import ClearwayError
from clearway_models.weights import pack_tensors
from cluster.runs import train_here

RELEASES = sorted(Path(__file__).parent.glob("v[0-9]*"))


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def stored(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "stored")


def test_a_dataset_opens(stored):
    uri = str(stored / "dataset")
    manifest, samples = read_manifest(uri), list(read_samples(uri, "train"))
    assert shards_intact(uri, manifest.shards)
    assert len(samples) == manifest.samples("train") == 2
    assert {sample.images[name].shape for sample in samples for name in IMAGES} == {(32, 40, 3)}


def test_weights_restore_as_they_did(stored):
    hazy = next(read_samples(str(stored / "dataset"), "validation")).images["low_hazy"]
    restored = load_restorer(stored / WEIGHTS, "cpu").restore(hazy).astype(int)
    assert np.abs(restored - read_rgb(str(stored / "restored.png"))).max() <= 1
    assert np.abs(restored - hazy).mean() > 5


def test_a_run_resumes_to_the_weights_that_it_reached_then(stored):
    config, folder = load_config(str(stored / "recipe.yaml")), str(stored / "run")
    uri = str(stored / "dataset")
    job = Job(config, from_dataset(config, uri, read_manifest(uri)), folder)
    with claim(folder, "stored") as run:
        assert run.settings["dataset"] == job.data.fingerprint
        run.check(describe(config, None))
    steps = []
    assert train_here(job, lambda progress: steps.append(progress.step))
    assert steps == [5, 6, 7, 8]
    now, then = (dict(read_weights(each / WEIGHTS).state) for each in (stored / "run", stored))
    torch.testing.assert_close(now, then, rtol=0, atol=1e-3)


def test_a_sweep_opens(stored):
    (trial,) = read_trials(str(stored / "sweep"))
    assert trial.score == 20.5 and trial.point.keys() <= trial.dimensions.keys()


def test_a_newer_format_is_refused_as_such(stored):
    for file in ("dataset/manifest.json", "run/run.json"):
        (stored / file).write_text(json.dumps({"version": 99, "shards": "of another shape"}))
    (stored / "run" / CHECKPOINT).write_bytes(pack_tensors("checkpoint", 99, {}))
    (stored / WEIGHTS).write_bytes(pack_tensors("weights", 99, {}))
    for kind, read in {
        "dataset": lambda: read_manifest(str(stored / "dataset")),
        "run": claim(str(stored / "run"), "stored").__enter__,
        "checkpoint": lambda: Checkpoint.load(str(stored / "run")),
        "weights": lambda: read_weights(stored / WEIGHTS),
    }.items():
        with pytest.raises(ClearwayError, match=f"{kind} format 99 needs a newer Clearway"):
            read()
