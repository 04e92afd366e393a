import pytest

from clearway.config.recipes import as_recipe, load_config
from clearway.registry.resolve import load_weights
from clearway.sweeps.trials import read_trials
from clearway.training.checkpoints import Checkpoint, best_record
from clearway.workflows.request import DataOptions
from clearway.workflows.tune import sweep_space
from clearway_models.errors import ClearwayError
from cluster.runs import job_on, tiny_config, tiny_dataset, train_here
from support import assert_refused, clearway, result_of
from sweeps.sweeps import RATE, mlflow_of, parent_and_children


def test_a_poor_trial_is_pruned_and_a_diverged_one_ends_only_itself(swept):
    good, idle, wild = read_trials(swept.result["folder"])
    assert [trial.state for trial in (good, idle, wild)] == ["complete", "pruned", "failed"]
    assert (len(good.scores), len(idle.scores)) == (2, 1)
    assert "diverged" in wild.fault
    expected = {"trials": 3, "best_trial": 0, "psnr": good.score, "gain": 0, "pruned": 1}
    assert expected.items() <= swept.result.items()
    assert not list(swept.home.rglob("checkpoint.safetensors"))


def test_mlflow_has_one_run_with_a_child_for_each_trial(swept):
    parent, children = parent_and_children(swept.home)
    assert (parent.info.status, parent.data.metrics["psnr"]) == ("FINISHED", swept.result["psnr"])
    assert [run.info.status for run in children] == ["FINISHED", "KILLED", "FAILED"]
    assert [run.data.tags["trial.state"] for run in children] == ["complete", "pruned", "failed"]
    assert [float(run.data.params[RATE]) for run in children] == [2e-3, 1e-9, 1e30]


def test_the_winner_is_registered_and_its_recipe_loads(swept, monkeypatch):
    monkeypatch.setenv("CLEARWAY_HOME", str(swept.home))
    trained = load_weights(f"{swept.result['folder']}/trials/0000/weights.safetensors")
    assert load_weights(swept.result["model"]).to_bytes() == trained.to_bytes()
    config = load_config(swept.result["recipe"])
    assert (config.optimizer.rate, config.train.steps) == (2e-3, 40)


def test_the_winner_links_to_its_run_its_sweep_and_its_dataset(swept):
    parent, (own, *_) = parent_and_children(swept.home)
    story = mlflow_of(swept.home).get_model_version("demo", "1").description
    ours, sweep = (f"/runs/{run.info.run_id}" for run in (own, parent))
    assert all(link in story for link in (f"{ours}?", f"{sweep}?", f"{sweep}/artifacts/dataset"))
    assert own.inputs.dataset_inputs[0].dataset.digest == own.data.tags["dataset.fingerprint"]


def test_the_same_command_again_changes_nothing(swept):
    assert result_of(*swept.command, env=swept.env) == swept.result
    assert len(parent_and_children(swept.home)[1]) == 3


def test_another_space_under_the_same_name_is_refused(swept):
    done = clearway(*swept.command, "search.loss.l1=uniform(0, 2)", env=swept.env)
    assert_refused(done, "search.loss.l1", "--name")


def test_easier_haze_and_smaller_losses_leave_the_yardstick_alone(tmp_path):
    """Even for a recipe that would train on the stored images."""
    dataset = tiny_dataset(tmp_path)
    config = tiny_config("train.fresh=false", "train.steps=2", "optimizer.rate=1e-12")
    space = sweep_space(config, DataOptions(dataset=dataset[0]), False, ())
    easy = {f"synthesis.haze.scattering.{end}": 0.001 for end in ("low", "high")}
    records = []
    for name, point in [("own", {}), ("easy", easy | {"loss.gradient": 0.0})]:
        (recipe := tmp_path / f"{name}.yaml").write_text(as_recipe(space.config_at(point)))
        train_here(job_on(dataset, tmp_path / name, recipe=str(recipe)))
        records.append(best_record(Checkpoint.load(str(tmp_path / name)).history))
    assert records[1]["loss/l1"] < records[0]["loss/l1"] / 2
    assert records[1]["validation/psnr"] == records[0]["validation/psnr"]


@pytest.mark.parametrize(
    ("search", "words"),
    [("synthesis.clear_share=uniform(0, 1)", "on pairs"), ("network.name=choice(a, b)", "--from")],
)
def test_a_key_that_this_sweep_cannot_vary_is_refused(search, words):
    with pytest.raises(ClearwayError, match=words):
        sweep_space(tiny_config(f"search.{search}"), DataOptions(pairs="pairs"), True, ())
