"""What was asked is what runs, and a command goes on with the run that it began."""

import json
import shutil
import time
from dataclasses import replace

import pytest
import torch

from clearway import ClearwayError
from clearway.config.recipes import load_config
from clearway.config.trees import flatten
from clearway.datasets.building import plan_dataset
from clearway.registry.client import connect
from clearway.registry.resolve import load_weights
from clearway.registry.tracking import is_tracked, start_run
from clearway.restoration.loading import read_weights
from clearway.runtime import storage
from clearway.sweeps.trials import sweeps_root
from clearway.training import lease
from clearway.training.checkpoints import CHECKPOINT, Checkpoint, best_record
from clearway.training.optimizers import total_steps
from clearway.training.runs import Run, claim, describe, runs_root, take_up
from clearway.workflows.ablate import run_for
from clearway.workflows.request import DataOptions, settled, training_request
from clearway.workflows.tune import own_name, sweep_settings
from cluster.runs import job_on, tiny_config, tiny_dataset, train_here
from support import ROOT, random_weights

STORED = ROOT / "tests/stored/v1"


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return tiny_dataset(tmp_path_factory.mktemp("data"), count=3)


def as_run(*arguments, start=None, **data):
    config, options, _ = training_request(arguments, DataOptions(**data), None, start)
    return settled(config, options)


def test_the_length_that_is_given_last_counts(tmp_path):
    (tmp_path / "mine.yaml").write_text("train: {epochs: 2}")
    for argument in ("train.epochs=2", str(tmp_path / "mine.yaml")):
        assert total_steps(as_run(argument, photos="any").train, samples=320) == 20
    assert as_run(str(tmp_path / "mine.yaml"), "train.steps=7", photos="any").train.steps == 7
    with pytest.raises(ClearwayError, match="give only one"):
        as_run("train.epochs=2", "train.steps=7", photos="any")


def test_on_pairs_the_cross_consistency_recipe_keeps_the_losses_that_they_allow():
    config = as_run("cross-consistency", "loss.exposure=0", pairs="any")
    assert (config.name, config.objective) == ("cross-consistency", "cross-consistency-pairs")
    assert config.loss == {"second_step": 2, "invariance": 5, "fusion": 5, "exposure": 0}
    assert as_run("cross-consistency", photos="any", pairs="any").objective == "cross-consistency"
    with pytest.raises(ClearwayError, match=r"loss\.first_step: has no effect"):
        as_run("cross-consistency", "loss.first_step=1", pairs="any")


def test_a_dataset_decides_what_it_was_made_with(dataset, tmp_path):
    assert as_run("default", dataset=dataset[0]).data == dataset[1].origin.data
    assert as_run("data.size=64", dataset=dataset[0]).data.size == 64
    (tmp_path / "mine.yaml").write_text("data: {draws: 7}")
    for argument in ("data.size=128", "depth.kind=disparity", str(tmp_path / "mine.yaml")):
        with pytest.raises(ClearwayError, match="the dataset was made with"):
            as_run(argument, dataset=dataset[0])


def test_a_recipe_trains_on_the_synthesis_that_it_logs(dataset):
    own = as_run("cross-consistency", dataset=dataset[0])
    assert own.train.fresh and own.synthesis == load_config("cross-consistency").synthesis
    stored = as_run("cross-consistency", "train.fresh=false", dataset=dataset[0])
    assert not stored.train.fresh and stored.synthesis == dataset[1].origin.synthesis
    with pytest.raises(ClearwayError, match=r"synthesis\.noise\.share"):
        as_run("train.fresh=false", "synthesis.noise.share=0.5", dataset=dataset[0])


@pytest.mark.parametrize("key", ["synthesis.noise.share=0.5", "data.draws=3", "train.input=low"])
def test_pairs_refuse_the_settings_of_a_simulation(key):
    with pytest.raises(ClearwayError, match=f"{key.partition('=')[0]}: has no effect"):
        as_run(key, pairs="pairs")


def test_weights_from_before_an_option_train_with_its_default(tmp_path):
    (tmp_path / "old.safetensors").write_bytes(random_weights("default").to_bytes())
    for start, revision in ((str(tmp_path / "old.safetensors"), 1), ("default", 2)):
        assert as_run(start=start, photos="any").network.options["revision"] == revision


def test_a_fine_tune_that_gets_worse_keeps_the_weights_that_it_began_with(dataset, tmp_path):
    good = job_on(dataset, tmp_path / "good", "train.steps=30")
    train_here(good)
    start = read_weights(tmp_path / "good/weights.safetensors")
    ruinous = job_on(dataset, tmp_path / "bad", "train.steps=4", "optimizer.rate=0.3")
    train_here(replace(ruinous, initial=start))
    assert best_record(Checkpoint.load(ruinous.folder).history)["step"] == 0
    kept = read_weights(tmp_path / "bad/weights.safetensors")
    torch.testing.assert_close(dict(kept.state), dict(start.state), rtol=0, atol=0)


@pytest.mark.parametrize("order", [1, -1])
def test_a_resume_refuses_another_validation(order):
    first, second = [tiny_config(), tiny_config("validation.synthesis.noise.share=0.3")][::order]
    run = Run(name="mine")
    run.check(describe(first, None))
    with pytest.raises(ClearwayError, match=r"validation\.synthesis"):
        run.check(describe(second, None))


def released(name):
    """A record that 0.1.0 wrote for a shipped recipe."""
    return Run.model_validate(json.loads((STORED / "requests.json").read_text())[name])


@pytest.mark.parametrize("recipe", ["default", "demo", "dadfnet", "cross-consistency"])
def test_a_released_run_goes_on_under_the_recipe_that_it_began_with(recipe, tmp_path):
    run = released(recipe)
    config, _ = take_up(run, str(tmp_path), load_config(recipe), None)
    assert flatten(run.settings).items() <= flatten(describe(config, None)).items()
    assert config.synthesis.ground_fog.share == 0 == config.synthesis.overlays.caption_share
    with pytest.raises(ClearwayError, match=r"synthesis\.night\.share \(was"):
        take_up(run, str(tmp_path), load_config(recipe, ["synthesis.night.share=0.5"]), None)


def test_a_released_fine_tune_goes_on_though_the_shipped_weights_have_changed(tmp_path):
    request = str(tmp_path), load_config(), load_weights("default")
    with pytest.raises(ClearwayError, match="--from"):
        take_up(released("fine-tune"), *request)
    (tmp_path / CHECKPOINT).touch()
    config, initial = take_up(released("fine-tune"), *request)
    assert initial is None and config.network.options["revision"] == 1


def test_the_same_command_finds_a_released_sweep():
    record, data = released("sweep"), DataOptions(photos="/photos")
    record.save(storage.join(sweeps_root(), record.name))
    assert own_name(load_config(), data, None, ()) == record.name
    record.check(sweep_settings(record, load_config(), data, None, ())[1])
    assert own_name(load_config(None, ["seed=1"]), data, None, ()) != record.name
    assert own_name(load_config(), DataOptions(photos="/others"), None, ()) != record.name


def test_an_experiment_finds_a_released_run():
    run = released("dadfnet").model_copy(update={"name": "dadfnet-0123abcd"})
    run.settings["dataset"] = "these"
    run.save(storage.join(runs_root(), run.name))
    assert run_for(load_config("dadfnet"), "these") == run.name
    assert run_for(load_config("dadfnet"), "others") != run.name
    assert run_for(load_config("dadfnet", ["seed=1"]), "these") != run.name


def test_a_dataset_is_found_under_a_name_that_other_keys_gave_it(dataset, home):
    earlier = shutil.copytree(dataset[0], home / "datasets/0123456789abcdef")
    photos = f"{dataset[0]}/../photos"
    assert plan_dataset(tiny_config(), photos, None, None).uri == str(earlier)
    assert plan_dataset(tiny_config("data.seed=1"), photos, None, None).uri != str(earlier)


def test_a_run_that_was_deleted_in_mlflow_is_not_logged_to(dataset):
    run_id = start_run("mine", job_on(dataset, "unused"), {})
    assert is_tracked(run_id)
    connect().delete_run(run_id)
    assert not any(map(is_tracked, (run_id, "0" * 32, "")))


def test_two_machines_cannot_have_one_run_and_a_dead_one_loses_it(tmp_path, monkeypatch):
    monkeypatch.setattr(lease, "RENEW_SECONDS", 0.3)
    folder, file = str(tmp_path / "shared"), tmp_path / "shared" / lease.LEASE
    with claim(folder, "mine"):
        held = file.read_bytes()
        while file.read_bytes() == held:
            time.sleep(0.02)
        with pytest.raises(ClearwayError, match="'mine' is already running, on"):
            lease._check_free(str(file), "mine", "another machine", 30)
    assert not file.exists()
    file.write_bytes(held)  # As a killed holder leaves it.
    monkeypatch.setenv("CLEARWAY_HOME", str(tmp_path / "another"))
    with claim(folder, "mine"):
        assert file.read_bytes().split()[1] != held.split()[1]
