import subprocess
import sys

import pytest

from clearway import ClearwayError
from clearway.runtime.timing import MIN_RUNS, Size, median_ms
from clearway.workflows.bench.samples import hazy_picture
from clearway.workflows.bench.subjects import Peer
from support import ROOT, assert_refused, clearway, result_of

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


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["foldr"], "did you mean 'folder'"),
        (["--size", "1080p"], "1080p"),
        (["sweep"], "python -m benchmarks sweep"),
    ],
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


@pytest.mark.slow
def test_the_cameras_suite_finds_the_most_that_keep_up(monkeypatch):
    from clearway.workflows.bench import cameras

    monkeypatch.setattr(cameras, "MOST_CAMERAS", 3)
    monkeypatch.setattr(cameras, "KEPT_UP", 0.01)
    clear, foggy, most = cameras.rows(cameras.Settings("cpu", ["default"], False, [(64, 48)], 0, 1))
    assert [row.notes["cameras"] for row in (clear, foggy, most)] == [1, 1, 3]
    assert clear.notes["CPU ms a frame"] < foggy.notes["CPU ms a frame"] and most.milliseconds > 0
