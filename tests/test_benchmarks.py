import json
import subprocess
import sys

import numpy as np
import pytest
import torch

from benchmarks import plain_simulation
from benchmarks.__main__ import gpu_rows
from benchmarks.full_width import FullWidth
from clearway.config.recipes import load_config
from clearway.datasets.samples import as_batch
from clearway.runtime.timing import Size
from clearway.workflows.bench.measure import Settings
from clearway_models.simulation.draws import Draws
from clearway_models.simulation.pipeline import simulate
from support import ROOT, scene


def rows_of(*arguments):
    quick = ["--size", "64x48", "--seconds", 0, "--device", "cpu", "--json"]
    command = [sys.executable, "-m", "benchmarks", *map(str, [*arguments, *quick])]
    return json.loads(subprocess.check_output(command, cwd=ROOT))["rows"]


@pytest.mark.slow
def test_startup_is_timed_beside_importing_torch():
    floor, *commands = rows_of("startup")
    assert [row["subject"] for row in commands] == ["clearway --help", "clearway restore"]
    for row in commands:
        ratio = row["milliseconds"] / floor["milliseconds"]
        assert row["notes"]["times import torch"] == pytest.approx(ratio)


def test_the_plain_script_simulates_the_images_that_clearway_does(monkeypatch):
    photo, depth = scene(0, 45, 61), np.linspace(8.7, 1.3, 45 * 61, dtype="f").reshape(45, 61)
    normal = torch.randn(1, 1, 45, 61, generator=torch.Generator().manual_seed(0))
    monkeypatch.setattr(Draws, "white_noise", lambda *_: normal)
    inputs = as_batch(photo), torch.from_numpy(depth)[None, None], torch.tensor([3])
    ours, drawn = simulate(*inputs, load_config("cross-consistency").synthesis)
    drawn = {name: value.item() for name, value in drawn.items()}
    plain = plain_simulation.simulate(photo, depth, drawn, normal[0, 0].numpy())
    assert plain.keys() == ours.keys()
    for name, image in plain.items():
        torch.testing.assert_close(as_batch(image), ours[name], atol=1.01 / 255, rtol=0)


@pytest.mark.slow
def test_the_long_suites_time_whole_commands_and_leave_no_state(tmp_path, home):
    (recipe := tmp_path / "tiny.yaml").write_text("extends: demo\ntrain: {crop: 32, batch: 2}")
    options = ["--model", recipe, "--samples", 8, "--photos", 4, "--run-seconds", 0]
    rows = rows_of("simulation", "train", "sweep", *options)
    plain, simulated, in_memory, through_ray, trials, sweep = (row["milliseconds"] for row in rows)
    assert rows[0]["case"] == rows[1]["case"] == "8 samples"
    assert rows[1]["notes"]["speed-up over plain"] == pytest.approx(plain / simulated)
    assert rows[3]["notes"]["share of the rate in memory"] == pytest.approx(in_memory / through_ray)
    assert rows[5]["notes"]["extra share"] == pytest.approx(sweep / trials - 1)
    assert not home.exists()


def test_the_gpu_suite_times_frames_video_and_training(monkeypatch):
    def timed(settings, *_):
        return [(settings.models, settings.peers, settings.compile)]

    for name in ("frames.rows", "frames.rows_on_device", "video.rows", "training.rows"):
        monkeypatch.setattr(f"benchmarks.__main__.{name}", timed)
    monkeypatch.setattr("benchmarks.long_runs.train_rows", timed)
    settings = Settings("cuda", ["default"], False, [Size(64, 48)], 0, 1)
    beside_peer, *_, through_ray = gpu_rows(settings, ["their:Net"], 0)
    assert beside_peer == (["default", "dadfnet"], ["their:Net"], True)
    assert through_ray[0] == ["default", "dadfnet"]


def test_the_full_width_peer_attends_over_every_encoder_channel():
    network, image = FullWidth().eval(), torch.rand(1, 3, 32, 32)
    assert network(image).shape == image.shape
    assert network.context(image).shape[1] > 4 * 1024
