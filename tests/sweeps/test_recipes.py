from pathlib import Path

import pytest

from support import ROOT, result_of
from sweeps.sweeps import tiny_sweep

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("recipe", ["default", "dadfnet", "cross-consistency"])
def test_every_recipe_sweeps_its_default_space(tmp_path, recipe):
    offline = ["loss.perceptual=0"] * (recipe == "dadfnet")
    more = ["train.crop=64", "train.batch=2", *offline, "--trials", 2]
    result = result_of(*tiny_sweep(tmp_path, 4, *more, recipe=recipe))
    assert (result["trials"], result["failed"]) == (2, 0)
    assert result["model"] == f"models:/{recipe}/1"
    assert Path(result["recipe"]).is_file()


def test_a_users_own_network_sweeps_on_two_workers_and_evaluates(tmp_path, home):
    importable = {"PYTHONPATH": str(ROOT / "tests")}
    more = ["network.name=stored.network:Tiny", "--trials", 2, "--workers", 2, "--no-prune"]
    result = result_of(*tiny_sweep(tmp_path, 6, *more), env=importable)
    assert (result["trials"], result["complete"]) == (2, 2)
    data = ["--dataset", *home.glob("datasets/*")]
    scores = result_of("evaluate", "--model", result["model"], *data, env=importable)
    assert scores["model"] == result["model"] and scores["psnr"] != scores["psnr_input"]
