"""Runs that follow or overlap each other."""

import errno
import os
import shutil
from pathlib import Path

import pytest

from clearway import ClearwayError, load
from clearway.runtime import storage
from clearway.workflows.restore.job import restore_files
from clearway.workflows.restore.plan import plan_restore
from clearway.workflows.restore.receipts import Receipts, maker_of
from cluster.servers import S3
from support import photo_folder, random_weights


@pytest.fixture(autouse=True)
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    photo_folder(tmp_path / "in", 3)


def counts(result):
    return result["restored"], result["skipped"], result["failed"]


@pytest.mark.parametrize(
    ("source", "output", "count"),
    [("in", "out", 3), ("in", "memory://reruns/out", 3), ("in/p0.png", "one.png", 1)],
)
def test_only_what_this_model_and_strength_made_counts_as_done(restore, source, output, count):
    command = [source, "-o", output, "--skip-existing"]
    assert counts(restore(*command)) == (count, 0, 0)
    assert counts(restore(*command, model="dark-channel")) == (0, 0, count)
    assert "other settings" in restore(*command, "--strength", 0.5)["failures"][0]
    assert counts(restore(*command)) == (0, count, 0)
    assert counts(restore(*command, "--overwrite", "--strength", 0.5)) == (count, 0, 0)
    assert counts(restore(*command, "--overwrite", "--strength", 0.5)) == (0, count, 0)
    assert {*os.listdir()} <= {"in", "out", "one.png", "home"}


def test_a_model_is_known_by_its_weights_and_a_folder_can_move(restore):
    Path("a.safetensors").write_bytes(random_weights("default", 1).to_bytes())
    restore("in", "-o", "out", model="a.safetensors")
    shutil.move("out", "moved")
    shutil.move("a.safetensors", "b.safetensors")
    Path("a.safetensors").write_bytes(random_weights("default", 2).to_bytes())
    command = ["in", "-o", "moved", "--skip-existing"]
    assert counts(restore(*command, model="b.safetensors")) == (0, 3, 0)
    assert counts(restore(*command, model="a.safetensors")) == (0, 0, 3)


def test_an_overwrite_that_was_killed_is_told_from_what_it_did_not_reach(restore):
    restore("in", "-o", "out", model="dark-channel")
    restorer, plan = load("clahe"), plan_restore(["in"], "out", "overwrite")
    receipts = Receipts(plan, maker_of(restorer.network, 1.0, None))
    never_closed = receipts.recording(restore_files(restorer, plan.tasks[:1], 1.0))
    next(never_closed)
    assert counts(restore("in", "-o", "out", "--skip-existing", "--overwrite")) == (2, 1, 0)


def overlap(output):
    late = plan_restore(["in"], output)
    early = plan_restore(["in/p1.png"], output + "/")
    assert not next(restore_files(load("dark-channel"), early.tasks, 1.0)).failure
    first = storage.read_bytes(f"{output}/p1.png")
    failures = [each.failure for each in restore_files(load("clahe"), late.tasks, 1.0)]
    assert [bool(each) for each in failures] == [False, True, False]
    assert "p1.png: something else has just written it" in failures[1]
    assert storage.read_bytes(f"{output}/p1.png") == first


def test_of_two_overlapping_runs_the_first_to_write_keeps_its_photo():
    overlap("out")
    assert sorted(os.listdir("out")) == ["p0.png", "p1.png", "p2.png"]


def test_so_too_on_a_disk_without_hard_links(monkeypatch):
    def refuse(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(os, "link", refuse)
    overlap("out")


@pytest.mark.slow
def test_so_too_in_a_bucket(tmp_path, restore):
    (tmp_path / "s3").mkdir()
    with S3(tmp_path / "s3") as server:
        bucket = server.bucket()
        overlap(f"{bucket}/out")
        command = ["in", "-o", f"{bucket}/again", "--skip-existing"]
        assert counts(restore(*command)) == (3, 0, 0)
        assert counts(restore(*command)) == (0, 3, 0)
        assert counts(restore(*command, "--strength", 0.5)) == (0, 0, 3)


def test_a_write_that_is_repeated_is_no_conflict():
    for _ in range(2):
        storage.write_bytes("same", b"1", replace=False)
    with pytest.raises(ClearwayError, match="just written"):
        storage.write_bytes("same", b"2", replace=False)


def test_only_our_own_abandoned_writes_are_removed(restore):
    dead, live, other = (Path("out", f".{name}.partial") for name in ("a" * 32, "b" * 32, "notes"))
    for file in (dead, live, other):
        storage.write_bytes(str(file), b"half")
    for file in (dead, other):
        os.utime(file, (0, 0))
    restore("in", "-o", "out")
    assert [file.exists() for file in (dead, live, other)] == [False, True, True]
