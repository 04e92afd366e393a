import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from clearway import ClearwayError
from clearway.cli.app import build_app
from clearway.datasets.manifest import Manifest, Shard, commit_manifest
from clearway.runtime import scratch, storage
from clearway.training.lease import LEASE
from clearway.training.runs import Run, claim
from support import photo_folder


@pytest.fixture
def state(capfd):
    def run(*options):
        capfd.readouterr()
        build_app()(["state", *options, "--json"], standalone_mode=False)
        return json.loads(capfd.readouterr().out)

    return run


def dataset(home, name):
    folder = f"{home}/datasets/{name}"
    sizes = {"samples": 1, "pixels": 1, "size": 1000}
    shard = Shard(file="shards/a.parquet", split="train", sources=[], sha256=name, **sizes)
    storage.write_bytes(f"{folder}/{shard.file}", bytes(1000))
    commit_manifest(folder, manifest := Manifest(shards=[shard]))
    return manifest.fingerprint


def work(home, name, fingerprint, model=None, trial=None):
    folder = f"{home}/{name}"
    Run(name=name, settings={"dataset": fingerprint}, model=model).save(folder)
    for file in ("checkpoint.safetensors", "weights.safetensors") if not trial else ():
        storage.write_bytes(f"{folder}/{file}", bytes(100))
    if trial:
        record = json.dumps(
            {"version": 1, "state": trial, "number": 0, "point": {}, "dimensions": {}}
        )
        storage.write_bytes(f"{folder}/trials/0000/trial.json", record.encode())
        storage.write_bytes(f"{folder}/best.yaml", b"")


def cached(home):
    return {name.split("/")[1][0] for name in storage.list_files(str(home)) if "shards" in name}


@pytest.mark.parametrize("bucket", [None, "memory://state"])
def test_only_what_nothing_unfinished_needs_is_freed(home, state, bucket, monkeypatch):
    if bucket:
        monkeypatch.setenv("CLEARWAY_STORAGE", home := bucket)
    a, b, c, d, _ = (dataset(home, letter * 16) for letter in "abcde")
    dataset(home, "mine")
    work(home, "runs/done", a, model="models:/x/1")
    work(home, "runs/stopped", b)
    work(home, "sweeps/done", c, trial="complete")
    work(home, "sweeps/extended", d, trial="running")
    storage.write_bytes(f"{home}/uploads/x/only-copy.mkv", bytes(10))
    before = storage.list_files(str(home))

    shown = state()
    assert storage.list_files(str(home)) == before and shown["size"] == sum(before.values())
    notes = {entry["name"]: entry["note"] for entry in shown["entries"]}
    assert notes["datasets/" + "b" * 16] == "runs/stopped needs it"

    assert state("--free")["freed"] == shown["freeable"]
    after = storage.list_files(str(home))
    assert sum(after.values()) == shown["size"] - shown["freeable"]
    assert cached(home) == {"b", "d", "m"}
    gone = {name for name in before.keys() - after.keys() if not name.startswith("datasets")}
    assert gone == {"runs/done/checkpoint.safetensors"}


def test_a_run_whose_dataset_cannot_be_told_keeps_all_that_are_older(home, state):
    dataset(home, "a" * 16)
    work(home, "runs/with-real-pairs", "of both")
    dataset(home, "b" * 16)
    os.utime(home / "datasets" / ("b" * 16) / "manifest.json", (2**32, 2**32))
    (home / "runs/with-real-pairs/run.json").rename(home / "record")
    (home / "runs/with-real-pairs/run.json").write_text("damaged")
    assert state("--free")["freed"] == 0
    (home / "record").replace(home / "runs/with-real-pairs/run.json")
    state("--free")
    assert cached(home) == {"a"}


def test_nothing_is_freed_under_a_run_or_a_simulation(home, state):
    dataset(home, "a" * 16)
    for letter in "bc":
        storage.write_bytes(f"{home}/datasets/{letter * 16}/shards/a.parquet", b"1")
    os.utime(home / "datasets" / ("c" * 16) / "shards/a.parquet", (0, 0))
    with claim(f"{home}/runs/new", "new"), pytest.raises(ClearwayError, match="going on"):
        state("--free")
    storage.write_bytes(lease := f"{home}/sweeps/elsewhere/{LEASE}", b"another machine")
    with pytest.raises(ClearwayError, match="going on"):
        state("--free")
    assert cached(home) == {"a", "b", "c"}
    os.utime(lease, (0, 0))
    state("--free")
    assert cached(home) == {"b"}


def test_receipts_go_with_their_outputs(home, state, tmp_path):
    photo = photo_folder(tmp_path / "in", 1) / "p0.png"
    for name in ("kept.png", "gone.png"):
        command = ["restore", str(photo), "-o", str(tmp_path / name), "--model", "clahe"]
        build_app()(command, standalone_mode=False)
    (tmp_path / "gone.png").unlink()
    state("--free")
    (receipt,) = home.glob("receipts/*/*")
    assert "kept.png" in receipt.read_text()


def test_a_killed_commands_folder_goes_and_a_living_ones_stays(state, tmp_path):
    script = (
        "import os, sys; from clearway.runtime.scratch import scratch_folder\n"
        "with scratch_folder() as folder:\n"
        "    os.symlink(sys.argv[1], folder + '/link'); print(folder, flush=True); os._exit(9)"
    )
    precious = photo_folder(tmp_path / "precious", 1)
    with scratch.scratch_folder() as living:
        done = subprocess.run([sys.executable, "-c", script, precious], capture_output=True)
        dead = Path(done.stdout.decode().strip())
        assert (dead / "link/p0.png").exists()
        state("--free")
        assert not dead.exists() and Path(living).exists() and (precious / "p0.png").exists()
    assert not Path(living).exists()
