"""Workers on unlike hardware, as two real processes."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch import multiprocessing

from clearway.training.checkpoints import Checkpoint
from clearway.training.loop import Training
from clearway.training.worker import Worker
from clearway_models.compiling import can_compile
from cluster.runs import job_on, tiny_dataset


def test_workers_agree_on_precision_and_weights_though_a_layer_is_unused(tmp_path):
    script = Path(__file__).with_name("unlike_workers.py")
    subprocess.run([sys.executable, script, tmp_path], check=True)
    first, second = (torch.load(tmp_path / f"{rank}.pt", weights_only=True) for rank in range(2))
    assert first[1] == second[1] == ["torch.float32"]
    torch.testing.assert_close(first[0], second[0], rtol=0, atol=0)


def test_without_a_c_compiler_nothing_is_compiled(tmp_path, monkeypatch):
    monkeypatch.setenv("CXX", str(tmp_path / "none"))
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert not pool.apply(can_compile, [torch.device("cpu")])


@pytest.mark.gpu
def test_a_gpu_simulates_and_learns_the_default_recipe(tmp_path):
    dataset = tiny_dataset(tmp_path)
    job = job_on(dataset, tmp_path / "run", "train.steps=150", recipe="default")
    assert Training(job, Worker(torch.device("cuda")), lambda _: False).run()
    last = Checkpoint.load(job.folder).history[-1]
    assert last["validation/psnr"] > last["validation/input_psnr"]
