import subprocess
import sys

import numpy as np
import pytest
import torch

from clearway import ClearwayError
from clearway.config.recipes import load_config
from clearway.datasets.samples import as_batch
from clearway.runtime.timing import MIN_RUNS, Size, median_ms
from clearway.workflows.bench import LONG_SUITES, plain_simulation
from clearway.workflows.bench.full_width import FullWidth
from clearway.workflows.bench.samples import hazy_picture
from clearway.workflows.bench.subjects import Peer
from clearway_models.simulation.draws import Draws
from clearway_models.simulation.pipeline import simulate
from support import ROOT, assert_refused, clearway, result_of, scene

QUICK = ["--size", "64x48", "--seconds", 0, "--device", "cpu"]
PEER = """
import torch
class Pair(torch.nn.Module):
    def forward(self, image):
        return None, 1 - image
"""


def test_a_model_is_timed_beside_a_peer(tmp_path):
    (tmp_path / "theirs.py").write_text(PEER)
    options = ["--model", "dadfnet", "--peer", "theirs:Pair", "--size", "32x24", *QUICK]
    result = result_of("bench", "array", *options, env={"PYTHONPATH": str(tmp_path)})
    rows = {(row["subject"], row["case"]): row for row in result["rows"]}
    assert [case for _, case in rows] == ["32x24", "64x48"] * 2
    ours, theirs = rows["dadfnet", "64x48"], rows["theirs:Pair", "64x48"]
    speed_up = theirs["milliseconds"] / ours["milliseconds"]
    assert ours["notes"] == {"speed-up over theirs:Pair": pytest.approx(speed_up)}
    assert ours["peak_mb"] > 50 and result["machine"]["device"] == "cpu"


def test_the_job_script_times_a_folder_and_its_stages():
    arguments = ["network", "folder", "--model", "clahe", "--photos", "5", *map(str, QUICK)]
    printed = subprocess.check_output(
        [sys.executable, ROOT / "jobs/bench.py", *arguments], text=True
    )
    for words in ("64x48", "decode alone", "network alone", "encode alone", "5 photos", "overlap"):
        assert words in printed


@pytest.mark.slow
def test_startup_is_timed_beside_importing_torch():
    floor, *commands = result_of("bench", "startup", *QUICK)["rows"]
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
    options = ["--model", recipe, "--samples", 8, "--photos", 4, "--run-seconds", 0, *QUICK]
    rows = result_of("bench", *LONG_SUITES, *options)["rows"]
    plain, simulated, in_memory, through_ray, trials, sweep = (row["milliseconds"] for row in rows)
    assert rows[0]["case"] == rows[1]["case"] == "8 samples"
    assert rows[1]["notes"]["speed-up over plain"] == pytest.approx(plain / simulated)
    assert rows[3]["notes"]["share of the rate in memory"] == pytest.approx(in_memory / through_ray)
    assert rows[5]["notes"]["extra share"] == pytest.approx(sweep / trials - 1)
    assert not home.exists()


@pytest.mark.parametrize(
    ("arguments", "cause"), [(["foldr"], "did you mean 'folder'"), (["--size", "1080p"], "1080p")]
)
def test_bad_arguments_are_named(arguments, cause):
    assert_refused(clearway("bench", *arguments), cause)


@pytest.mark.parametrize("path", ["no_such_module:Net", "builtins:dict", "torch.nn:Conv2d"])
def test_a_peer_that_cannot_be_built_is_named(path):
    with pytest.raises(ClearwayError, match=path):
        Peer(path, "cpu", compiled=False)


def test_a_peer_gives_back_an_array():
    picture = hazy_picture(Size(8, 6))
    assert (Peer("torch.nn:Identity", "cpu", False).from_array(picture)() == picture).all()


def test_warm_up_is_not_counted():
    calls = []
    _, runs = median_ms(lambda: calls.append(None), seconds=0, warm_up=4)
    assert (runs, len(calls)) == (MIN_RUNS, MIN_RUNS + 4)


def test_the_full_width_peer_attends_over_every_encoder_channel():
    network, image = FullWidth().eval(), torch.rand(1, 3, 32, 32)
    assert network(image).shape == image.shape
    assert network.context(image).shape[1] > 4 * 1024
