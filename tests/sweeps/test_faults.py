import signal
from pathlib import Path

import pytest

from clearway.sweeps.trials import read_trials
from cluster.processes import assert_all_end, family, kill, start_clearway
from cluster.runs import TINY, saved_step, write_photos
from support import ROOT, assert_refused, clearway, result_of
from sweeps.sweeps import mlflow_of, parent_and_children

pytestmark = pytest.mark.slow


def tiny_sweep(tmp_path, steps, *more, recipe="demo"):
    photos = write_photos(tmp_path / "photos")
    return ["tune", recipe, *TINY, "--photos", photos, "--steps", steps, *more]


def until_saved(sweep, home, number):
    def saved():
        return any(map(saved_step, home.glob(f"sweeps/*/trials/{number:04d}")))

    sweep.until(saved, f"a checkpoint of trial {number}")


def test_after_sigkill_the_same_command_finishes_and_a_larger_budget_extends(tmp_path, home):
    command = tiny_sweep(tmp_path, 60, "--no-prune", "--trials")
    with start_clearway(*command, 2) as sweep:
        until_saved(sweep, home, 1)
        members = family(sweep.pid)
        sweep.process.kill()
        assert_all_end(members)
    (folder,) = map(str, home.glob("sweeps/*"))
    before = read_trials(folder)
    assert [trial.state for trial in before] == ["complete", "running"]

    done = clearway(*command, 2)
    assert "Trial 1 resumes from step" in done.stderr
    assert "2 trials: 2 complete" in done.stdout
    result = result_of(*command, 3)
    after = read_trials(folder)
    assert (after[0], after[1].point) == (before[0], before[1].point)
    assert (result["trials"], result["complete"]) == (3, 3)
    assert result["psnr"] == max(trial.score for trial in after)
    _, children = parent_and_children(home)
    assert [run.info.status for run in children] == ["FINISHED"] * 3
    curve = mlflow_of(home).get_metric_history(children[1].info.run_id, "loss/total")
    assert sorted(point.step for point in curve) == list(range(1, 61))

    again = result_of("train", result["recipe"], "--dataset", *home.glob("datasets/*"))
    assert again["psnr"] == pytest.approx(result["psnr"], abs=1e-4)


def test_a_trial_outlives_its_process_and_ctrl_c_saves_it(tmp_path, home):
    def is_runner(process):
        return "Trainable" in " ".join(process.cmdline())

    with start_clearway(*tiny_sweep(tmp_path, 100_000, "--name", "long")) as sweep:
        until_saved(sweep, home, 0)
        kill(list(filter(is_runner, family(sweep.pid))))
        sweep.until(lambda: "Trial 0 resumes from step" in sweep.stderr, "the trial to resume")
        sweep.process.send_signal(signal.SIGINT)
        assert_refused(sweep.finish(), "stopped and saved 'long'")
    assert [trial.state for trial in read_trials(f"{home}/sweeps/long")] == ["running"]
    parent, children = parent_and_children(home)
    assert [run.info.status for run in (parent, *children)] == ["KILLED", "KILLED"]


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
