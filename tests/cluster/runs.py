"""Tiny photos, settings and runs for the tests of clusters and faults."""

import json

import numpy as np
import torch
from mlflow import MlflowClient

from clearway.config.recipes import load_config
from clearway.datasets.building import build_dataset, plan_dataset
from clearway.media.photos import encode_png
from clearway.runtime import storage
from clearway.training.checkpoints import CHECKPOINT, Checkpoint
from clearway.training.data import from_dataset
from clearway.training.loop import Job, Training
from clearway.training.worker import Worker

TINY = [
    "data.size=64",
    "data.draws=4",
    "train.crop=32",
    "train.batch=4",
    "train.checkpoint_every=5",
    "validation.rounds=2",
    "validation.limit=2",
]


def write_photos(uri, count=10, size=64):
    """Blocks of colour under noise, which does not compress."""
    for index in range(count):
        random = np.random.default_rng(index)
        blocks = random.integers(0, 220, (4, 5, 3)).repeat(size // 4, 0).repeat(size // 4, 1)
        photo = (blocks + random.integers(0, 30, blocks.shape)).astype(np.uint8)
        storage.write_bytes(f"{uri}/{index:03d}.png", encode_png(photo))
    return str(uri)


def tiny_config(*overrides, recipe="demo"):
    return load_config(recipe, [*TINY, *overrides])


def tiny_dataset(root, *overrides, count=10):
    """Its URI and manifest. It is built in this process."""
    photos = write_photos(f"{root}/photos", count)
    plan = plan_dataset(tiny_config(*overrides), photos, None, f"{root}/dataset")
    return plan.uri, build_dataset(plan)


def job_on(dataset, folder, *overrides, recipe="demo"):
    config = tiny_config(*overrides, recipe=recipe)
    return Job(config, from_dataset(config, *dataset), str(folder))


def train_here(job, observer=lambda progress: False):
    return Training(job, Worker(torch.device("cpu")), lambda news: bool(observer(news))).run()


def saved_step(folder):
    """The step of a run's checkpoint, from its header alone; 0 if there is none."""
    uri = f"{folder}/{CHECKPOINT}"
    if not storage.exists(uri):
        return 0
    system, path = storage.filesystem(uri)
    data = system.cat_file(path, start=0, end=2**20)
    header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
    return json.loads(header["__metadata__"]["clearway"])["step"]


def without_speed(history):
    return [{k: v for k, v in each.items() if k != "samples_per_second"} for each in history]


def assert_same_run(folder, reference):
    """Bit for bit: every module, the EMA, the optimisers, the curves and the final weights."""
    ours, theirs = Checkpoint.load(str(folder)), Checkpoint.load(str(reference))
    assert ours.step == theirs.step > 0
    assert without_speed(ours.history) == without_speed(theirs.history)
    torch.testing.assert_close(ours.learner, theirs.learner, rtol=0, atol=0)
    weights = {storage.read_bytes(f"{each}/weights.safetensors") for each in (folder, reference)}
    assert len(weights) == 1


def assert_tracked_whole(uri, result, folder):
    """MLflow has one finished run of this name, with each point of its curves once."""
    client = MlflowClient(uri, uri)
    experiment = client.get_experiment_by_name("clearway").experiment_id
    (run,) = client.search_runs([experiment], f"run_name = '{result['name']}'")
    assert (run.info.run_id, run.info.status) == (result["run_id"], "FINISHED")
    history = Checkpoint.load(str(folder)).history
    for key in ("loss/total", "validation/psnr"):
        points = client.get_metric_history(run.info.run_id, key)
        expected = [(record["step"], record[key]) for record in history if key in record]
        assert sorted((point.step, point.value) for point in points) == expected != []
