import json
import shutil
import signal

import pytest

from clearway.sweeps.trials import read_trials
from cluster.processes import assert_all_end, family, kill, start_clearway
from cluster.runs import saved_step
from support import ROOT, assert_refused, clearway, result_of
from sweeps.sweeps import mlflow_of, parent_and_children, tiny_sweep

pytestmark = pytest.mark.slow


def until_saved(sweep, home, number):
    def saved():
        return any(map(saved_step, home.glob(f"sweeps/*/trials/{number:04d}")))

    sweep.until(saved, f"a checkpoint of trial {number}")


@pytest.mark.longest
def test_after_sigkill_the_same_command_finishes_and_a_larger_budget_extends(tmp_path, home):
    command = tiny_sweep(tmp_path, 60, "--no-prune", "--trials")
    with start_clearway(*command, 2) as sweep:
        until_saved(sweep, home, 1)
        members = family(sweep.pid)
        sweep.process.kill()
        assert_all_end(members)
    parent, children = parent_and_children(home)
    assert [run.info.status for run in (parent, *children)] == ["KILLED", "FINISHED", "KILLED"]
    (folder,) = map(str, home.glob("sweeps/*"))
    before = read_trials(folder)
    assert [trial.state for trial in before] == ["complete", "running"]

    done = clearway(*command, 3, "--json")
    assert "Trial 1 resumes from step" in done.stderr
    result = json.loads(done.stdout)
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


def test_a_sweep_that_the_first_release_left_resumes_and_extends(home):
    stored = ROOT / "tests/stored/v1"
    folder = str(shutil.copytree(stored / "killed-sweep", home / "sweeps/released"))
    before = read_trials(folder)
    command = [
        "tune",
        stored / "recipe.yaml",
        "search.optimizer.rate=log(1e-3, 1e-1)",
        "--no-prune",
    ]
    command += ["--dataset", stored / "dataset", "--steps", 120, "--name", "released"]
    done = clearway(*command, "--trials", 3, env={"PYTHONPATH": str(ROOT / "tests")})
    assert "Trial 1 resumes from step" in done.stderr and "3 complete" in done.stdout, done.stderr
    after = read_trials(folder)
    assert (after[0], after[1].point) == (before[0], before[1].point)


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
