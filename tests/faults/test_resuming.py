"""A loop that is cut off and started again ends where an unbroken one does, bit for bit."""

from contextlib import suppress

import pytest
import torch
from safetensors.torch import save_file

from clearway.training.runs import claim, describe
from clearway_models.errors import ClearwayError
from clearway_models.objectives.losses import PerceptualLoss
from cluster.runs import TINY, assert_same_run, job_on, saved_step, tiny_config, train_here
from support import assert_refused, clearway

SHORT = ["train.steps=8", "train.checkpoint_every=3"]
CASES = {
    "muon": ("demo", []),
    "streamed": ("demo", ["train.fresh=false", "train.memory_gb=0.0001", "train.batch=6"]),
    "discriminator": ("dadfnet", ["train.batch=2", "train.crop=48"]),
    "tiles and a teacher": ("adapt", ["train.batch=2", "train.crop=48"]),
    "two stages": (
        "cross-consistency",
        ["network.options.pretrained=false", "train.batch=2", "train.crop=64"],
    ),
}


class CutOff(Exception):
    pass


def cut_off_at(step):
    def observer(progress):
        if progress.step == step:
            raise CutOff

    return observer


@pytest.fixture(autouse=True)
def perceptual_weights(tmp_path, monkeypatch):
    """Random ones, which a resume gets back only if the checkpoint has them."""
    torch.manual_seed(1)
    save_file(PerceptualLoss().state_dict(), tmp_path / f"{PerceptualLoss.MODEL}.safetensors")
    monkeypatch.setenv("CLEARWAY_PRETRAINED", str(tmp_path))


@pytest.mark.parametrize("case", CASES)
def test_a_broken_run_equals_an_unbroken_one(case, dataset, tmp_path):
    recipe, settings = CASES[case]
    whole, broken = (
        job_on(dataset, tmp_path / name, *SHORT, *settings, recipe=recipe) for name in "ab"
    )
    assert train_here(whole)
    for step in (3 + 1, 6 + 1):
        with suppress(CutOff):
            train_here(broken, cut_off_at(step))
        assert 3 <= saved_step(broken.folder) <= step
    assert train_here(broken)
    assert_same_run(broken.folder, whole.folder)


def test_a_request_to_stop_saves_between_checkpoints(dataset, tmp_path):
    whole, stopped = (job_on(dataset, tmp_path / name, "train.steps=8") for name in "ab")
    assert train_here(whole)
    assert not train_here(stopped, lambda progress: progress.step >= 1)
    assert saved_step(stopped.folder) == 2
    assert train_here(stopped)
    assert_same_run(stopped.folder, whole.folder)


def test_another_config_under_the_same_name_is_refused(dataset, home):
    folder = str(home / "runs/mine")
    with claim(folder, "mine") as run:
        run.check(describe(tiny_config(), None))
        run.save(folder)
    record = (home / "runs/mine/run.json").read_bytes()
    changes = ["optimizer.rate=0.5", "seed=3", "train.checkpoint_every=9"]
    done = clearway("train", "demo", *TINY, *changes, "--dataset", dataset[0], "--name", "mine")
    assert_refused(done, "'mine'", "optimizer.rate (was 0.002, now 0.5)", "seed (was 0, now 3)")
    assert "checkpoint_every" not in done.stderr
    assert (home / "runs/mine/run.json").read_bytes() == record


def test_a_name_cannot_run_twice_at_once(tmp_path):
    refusal = pytest.raises(ClearwayError, match="'mine' is already running")
    with claim(str(tmp_path), "mine"), refusal, claim(str(tmp_path), "mine"):
        pass
