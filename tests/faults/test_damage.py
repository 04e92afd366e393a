"""Writes that fail half way, and files that were damaged afterwards."""

import resource
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from clearway.datasets.building import build_dataset, plan_dataset
from clearway.datasets.manifest import read_manifest
from clearway.runtime import storage
from clearway.training.checkpoints import CHECKPOINT
from clearway.training.runs import claim
from clearway.workflows.simulate import intact_dataset
from clearway_models.errors import ClearwayError
from cluster.runs import assert_same_run, job_on, tiny_config, tiny_dataset, train_here

# Past its file size limit, a process that does not ignore this signal is killed inside `write`.
KILLED_WHILE_WRITING = """
import resource, signal, sys
from clearway.runtime import storage
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
storage.write_bytes(sys.argv[1], bytes(5000))
"""


@contextmanager
def room_for(size):
    """The kernel refuses the rest of a longer file, as it does on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def contents(folder):
    return {file: file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


def truncate(file):
    file.write_bytes(file.read_bytes()[:-1000])


def scramble(file):
    """Changes a byte in every column of images, and keeps the size."""
    data = bytearray(file.read_bytes())
    for at in range(len(data) // 10, len(data) - 3000, 1000):
        data[at] ^= 1
    file.write_bytes(data)


@pytest.fixture
def halfway(dataset, tmp_path):
    job = job_on(dataset, tmp_path / "run", "train.steps=8", "validation.rounds=1")
    train_here(job, lambda progress: progress.step >= 2)
    return job, Path(job.folder, CHECKPOINT)


def test_a_full_disk_keeps_the_last_checkpoint(halfway, dataset, tmp_path):
    job, checkpoint = halfway
    before = contents(job.folder)
    refusal = pytest.raises(ClearwayError, match=f"{checkpoint}: File too large")
    with refusal, room_for(checkpoint.stat().st_size // 2):
        train_here(job)
    assert contents(job.folder) == before
    whole = job_on(dataset, tmp_path / "whole", "train.steps=8", "validation.rounds=1")
    assert train_here(job) and train_here(whole)
    assert_same_run(job.folder, whole.folder)


def test_a_kill_during_a_write_keeps_the_last_checkpoint(halfway):
    job, checkpoint = halfway
    before = contents(job.folder)
    writer = subprocess.run([sys.executable, "-B", "-c", KILLED_WHILE_WRITING, checkpoint])
    assert writer.returncode == -signal.SIGXFSZ
    assert [len(data) for file, data in contents(job.folder).items() if file not in before] == [
        1000
    ]
    with claim(job.folder, "run"):
        pass
    assert contents(job.folder) == before


def test_a_full_disk_leaves_no_half_dataset(dataset, tmp_path):
    plan = plan_dataset(tiny_config(), f"{dataset[0]}/../photos", None, str(tmp_path / "new"))
    with pytest.raises(ClearwayError, match=r"\.parquet: File too large"), room_for(100_000):
        build_dataset(plan)
    with pytest.raises(ClearwayError, match="not a finished dataset"):
        read_manifest(plan.uri)
    assert storage.list_files(plan.uri) == {}
    assert build_dataset(plan) == dataset[1]


def test_a_truncated_checkpoint_is_named(halfway):
    job, checkpoint = halfway
    truncate(checkpoint)
    before = contents(job.folder)
    with pytest.raises(ClearwayError, match=f"{checkpoint}: truncated"):
        train_here(job)
    assert contents(job.folder) == before


@pytest.mark.parametrize(
    ("damage", "word"), [(truncate, "truncated"), (scramble, "damaged"), (Path.unlink, "missing")]
)
def test_a_bad_shard_is_named_and_alone_rebuilt(damage, word, tmp_path):
    uri, manifest = dataset = tiny_dataset(tmp_path)
    bad, *good = (Path(uri, shard.file) for shard in manifest.shards)
    before, inodes = contents(uri), [file.stat().st_ino for file in good]
    damage(bad)
    with pytest.raises(ClearwayError, match=f"{bad}: this shard is {word}.*clearway simulate"):
        train_here(job_on(dataset, tmp_path / "run", "train.steps=1"))
    assert not (tmp_path / "run").exists()

    plan = plan_dataset(tiny_config(), f"{tmp_path}/photos", None, uri)
    assert intact_dataset(plan) is None
    assert build_dataset(plan) == manifest == intact_dataset(plan)
    assert contents(uri) == before
    assert [file.stat().st_ino for file in good] == inodes
