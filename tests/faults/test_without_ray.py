"""Faults that a plain process can cause, which makes them quick enough for every test run."""

import signal
import sys

from clearway.datasets.building import build_dataset, plan_dataset
from cluster.processes import Background
from cluster.runs import tiny_config
from support import ROOT

IMPORTS = {"PYTHONPATH": str(ROOT / "tests")}
SIMULATION_THAT_DIES = """
import os, signal, sys
from clearway.datasets.building import build_dataset, plan_dataset
from cluster.runs import tiny_config

def dying(function, tasks):
    yield from map(function, tasks[:2])
    os.kill(os.getpid(), signal.SIGKILL)

build_dataset(plan_dataset(tiny_config(), sys.argv[1], None, sys.argv[2]), dying)
"""
# Each waits for the other after its imports, so that both meet a home with no database.
FIRST_RUN = """
import json, os, sys, time
from clearway.datasets.manifest import read_manifest
from clearway.registry.tracking import start_run
from clearway.registry.versions import register
from cluster.runs import job_on
from support import random_weights

name, dataset, meeting = sys.argv[1:]
job = job_on((dataset, read_manifest(dataset)), "unused")
weights = random_weights("dadfnet").to_bytes()
os.makedirs(f"{meeting}/{name}")
while len(os.listdir(meeting)) < 2:
    time.sleep(0.01)
print(json.dumps({"model": register("demo", weights, start_run(name, job, {}))}))
"""


def test_a_killed_simulation_keeps_its_finished_shards(dataset, tmp_path):
    photos, uri = f"{dataset[0]}/../photos", tmp_path / "dataset"
    with Background(sys.executable, "-c", SIMULATION_THAT_DIES, photos, uri, env=IMPORTS) as run:
        assert run.finish().returncode == -signal.SIGKILL, run.stderr
    kept = {file: file.stat().st_ino for file in uri.rglob("*.*")}
    assert len(kept) == 2 < len(dataset[1].shards)
    assert build_dataset(plan_dataset(tiny_config(), photos, None, str(uri))) == dataset[1]
    assert kept == {file: file.stat().st_ino for file in kept}


def test_two_first_runs_share_a_fresh_registry(dataset, tmp_path, home):
    def start(name):
        arguments = [name, dataset[0], tmp_path / "meeting"]
        return Background(sys.executable, "-c", FIRST_RUN, *arguments, env=IMPORTS)

    assert not home.exists()
    with start("first") as first, start("second") as second:
        models = {first.result()["model"], second.result()["model"]}
    assert models == {"models:/demo/1", "models:/demo/2"}
