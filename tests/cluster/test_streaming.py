"""Datasets that are larger than memory."""

import os
import sys
import time
import tracemalloc
from contextlib import suppress
from itertools import islice
from pathlib import Path

import psutil
import pytest
import torch

from clearway.datasets.building import build_dataset, plan_dataset
from clearway.datasets.manifest import commit_manifest, read_manifest
from clearway.training.feed import Feed
from clearway.training.worker import Worker
from cluster.processes import Background, family, start_clearway
from cluster.runs import TINY, job_on, tiny_config, tiny_dataset, write_photos

# Prints how far the tasks ever got ahead of a slow reader, in results of a megabyte.
SLOW_READER = """
import json, os, sys, time
from clearway.cluster.data import ray_map
from clearway.cluster.session import ray_session
folder = sys.argv[1]
def make(item):
    open(f"{folder}/{item}", "w").close()
    return item, bytes(2**20)
with ray_session():
    lead = 0
    for at, (item, _) in enumerate(ray_map(make, range(200), cpus=0, tasks=2, ahead_bytes=2**23)):
        assert item == at
        time.sleep(0.1)
        lead = max(lead, len(os.listdir(folder)) - at)
print(json.dumps({"lead": lead, "read": at + 1}))
"""


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return tiny_dataset(tmp_path_factory.mktemp("data"), count=20)


def feed_of(job, rank=0, size=1):
    return Feed(job.config, job.data, Worker(torch.device("cpu"), rank, size), map)


def test_workers_share_the_batch_that_one_would_get(dataset, tmp_path):
    job = job_on(dataset, tmp_path, "train.batch=5")
    whole = next(feed_of(job).batches(7))["input"]
    for rank in range(2):
        torch.testing.assert_close(next(feed_of(job, rank, 2).batches(7))["input"], whole[rank::2])


def test_a_streamed_epoch_shows_each_sample_to_one_worker(dataset, tmp_path):
    job = job_on(dataset, tmp_path, "train.fresh=false", "train.memory_gb=0.0001")
    expected = sorted(row["input"].tobytes() for chunk in job.data.train for row in chunk.read())
    seen = []
    for rank in range(2):
        feed = feed_of(job, rank, 2)
        assert not feed.resident
        feed.prepare = lambda planes, orders: [
            planes["input"][start : start + height * width].numpy().tobytes()
            for start, height, width, _ in orders.tolist()
        ]
        batches, own = feed.batches(0), []
        while (batch := next(batches))[0] not in own:
            own += batch
        seen += own
    assert sorted(set(seen)) == expected


@pytest.mark.slow
def test_ray_data_reads_a_bounded_way_ahead(tmp_path):
    with Background(sys.executable, "-c", SLOW_READER, tmp_path) as reader:
        result = reader.result()
    assert result["read"] == 200 and result["lead"] <= 24


def memory_of(pid):
    """Of a process and all below it, with shared pages counted once."""
    total = 0
    for process in family(pid):
        with suppress(psutil.NoSuchProcess):
            total += process.memory_full_info().pss
    return total


def repeated(uri, manifest, times):
    """A dataset in which each training shard stands `times` over, as links to spare the disk."""
    larger, shards = Path(f"{uri}-{times}"), []
    (larger / "shards").mkdir(parents=True)
    for shard in manifest.shards:
        for copy in range(times if shard.split == "train" else 1):
            shards.append(shard.model_copy(update={"file": f"{shard.file}.{copy}"}))
            os.link(Path(uri, shard.file), larger / shards[-1].file)
    commit_manifest(str(larger), manifest.model_copy(update={"shards": shards}))
    return larger


def test_a_feed_holds_no_more_of_ten_times_the_data(dataset, tmp_path):
    def peak(times):
        uri = str(repeated(*dataset, times))
        settings = ["train.fresh=false", "train.memory_gb=0.002", "train.batch=16"]
        job = job_on((uri, read_manifest(uri)), tmp_path, *settings)
        feed = feed_of(job)
        feed.prepare = lambda planes, orders: None
        tracemalloc.start()  # It sees the bytes of a shard and NumPy's arrays, which a pool shares.
        for _ in islice(feed.batches(0), 2 * job.data.samples // 16):
            pass
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most, sum(chunk.memory for chunk in job.data.train)

    (usual, size), (tenfold, _) = peak(1), peak(10)
    print(f"{size >> 10} KiB of data: {usual >> 10} KiB. Ten times that: {tenfold >> 10} KiB.")
    assert size / 4 < tenfold < 1.25 * usual


def peak_memory(*arguments):
    peak = 0
    with start_clearway("train", "demo", *TINY, *arguments) as run:
        while run.process.poll() is None:
            peak = max(peak, memory_of(run.pid))
            time.sleep(0.5)
        run.result()
    return peak


@pytest.mark.slow
def test_memory_is_flat_at_ten_times_the_data(tmp_path):
    sizes = ["data.size=384", "data.draws=8"]
    photos = write_photos(tmp_path / "photos", 30, size=384)
    plan = plan_dataset(tiny_config(*sizes), photos, None, str(tmp_path / "dataset"))
    manifest = build_dataset(plan)
    job = job_on((plan.uri, manifest), tmp_path, "train.fresh=false")
    held = sum(chunk.memory for chunk in job.data.train)
    steps = 10 * manifest.samples("train") // 32 + 1  # All of the larger set.
    settings = ["train.fresh=false", "train.memory_gb=0.125", "train.batch=32", "--steps", steps]
    usual, tenfold = (
        peak_memory(*settings, "--dataset", repeated(plan.uri, manifest, times))
        for times in (1, 10)
    )
    print(f"{held >> 20} MiB of data: {usual >> 20} MiB. Ten times that: {tenfold >> 20} MiB.")
    assert tenfold - usual < 0.2 * 9 * held
