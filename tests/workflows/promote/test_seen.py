import shutil

import pytest
from PIL import Image

from clearway.config.recipes import load_config
from clearway.datasets.building import build_dataset, plan_dataset
from clearway.registry.client import connect
from clearway.registry.resolve import load_weights
from clearway.registry.sweeps import SweepRun, start_sweep
from clearway.registry.tracking import start_run
from clearway.registry.versions import register
from clearway.training.data import from_dataset, from_pairs
from clearway.training.loop import Job
from evaluation.samples import picture, run, run_json, save, scores, shift_weights
from support import assert_refused, photo_folder

CONFIG = load_config("demo")


def job_on_pairs(folder, seeds, initial=None):
    for seed in seeds:
        save(folder / f"clear/own{seed}.png", picture(seed))
        save(folder / f"hazy/own{seed}.png", picture(seed) // 2)
    return Job(CONFIG, from_pairs(CONFIG, str(folder)), "unused", initial)


def trained(name, job, levels=30):
    return register(name, shift_weights(levels, True), start_run(name, job, {}))


def seen(model, *data):
    return scores(*data, "--model", model)["rows"][1]["seen"]


def test_training_photos_are_refused_and_labelled_under_any_name(name, pairs, tmp_path):
    model = trained(name, job_on_pairs(tmp_path / "own", (1, 3, 50)))
    assert_refused(run("promote", model, "--pairs", pairs), "trained or tuned on 1.png, 3.png")
    text = run("evaluate", "--no-log", "--pairs", pairs, "--chain", f"{model},clahe").stdout
    assert "clahe (seen)" in text and "tuned on 2 of the photos" in text


def test_other_photos_pass_and_every_set_is_checked(name, pairs, tmp_path):
    model = trained(name, job_on_pairs(tmp_path / "own", (50, 51)))
    command = ("promote", model, "--pairs", pairs)
    assert_refused(run(*command, "--also-pairs", tmp_path / "own"), "unseen photos", "own50.png")
    assert run_json(*command)["outcome"] == "promoted"
    assert seen(model, "--pairs", pairs) == 0


def test_a_datasets_photos_are_known_as_reduced_copies_too(name, tmp_path):
    photos = photo_folder(tmp_path / "photos", 4, 192, 256)
    plan = plan_dataset(CONFIG, str(photos), None, None)
    job = Job(CONFIG, from_dataset(CONFIG, plan.uri, build_dataset(plan)), "unused")
    model, mixed = trained(name, job), shutil.copytree(photos, tmp_path / "mixed")
    Image.open(photos / "p0.png").resize((160, 120)).save(mixed / "small.jpg", quality=80)
    save(mixed / "new.png", picture())
    assert seen(model, "--images", mixed) == 5
    assert seen(model, "--dataset", plan.uri) == plan.samples("validation")


def test_a_sweeps_winner_has_seen_what_the_sweep_did(name, pairs, tmp_path):
    job = job_on_pairs(tmp_path / "own", (0, 50))
    sweep = SweepRun(start_sweep(name, job, {}, "own"), name, "own")
    sweep.open_trial(0, job)
    winner = sweep.register_winner(0, name, shift_weights(30), "", {})
    assert seen(winner, "--pairs", pairs) == 1


def test_a_fine_tune_has_seen_what_its_start_did(name, pairs, tmp_path):
    start = trained(name, job_on_pairs(tmp_path / "first", (0, 1)), levels=17)
    job = job_on_pairs(tmp_path / "second", (2, 50), load_weights(start))
    assert seen(trained(name, job), "--pairs", pairs) == 3


def test_a_version_without_a_record_is_not_judged(version, pairs):
    assert seen(version(30), "--pairs", pairs) is None


@pytest.mark.parametrize(
    ("text", "cause"),
    [('{"version": 2}', "newer"), ('{"version": 1, "digests": ["x"]}', "damaged")],
)
def test_a_record_that_cannot_be_read_is_not_taken_for_none(name, version, pairs, text, cause):
    model = version(30)
    connect().log_text(connect().get_model_version(name, "1").run_id, text, "pictures.json")
    assert_refused(run("promote", model, "--pairs", pairs), f"{model}: pictures.json", cause)
