import html
import json
from pathlib import Path

import pytest

from clearway.registry.client import connect
from evaluation.samples import (
    psnr_of,
    run,
    run_json,
    write_detector,
    write_labelled,
    write_pairs,
)
from support import assert_refused


def champion(name):
    return f"models:/{name}/{connect().get_model_version_by_alias(name, 'champion').version}"


def last_decision(name, number):
    return run_json("models", name)["versions"][number - 1]["decisions"][-1]


@pytest.fixture
def incumbent(name, version):
    model = version(20)
    connect().set_registered_model_alias(name, "champion", "1")
    return model


def test_a_better_version_wins_and_keeps_its_evidence(name, incumbent, version, pairs):
    better = version(30)
    result = run_json("promote", better, "--pairs", pairs)
    assert result["champion"] == champion(name) == better
    decision = last_decision(name, 2)
    evidence = decision["gates"][0]["evidence"]
    assert (decision["outcome"], decision["previous"]) == ("promoted", incumbent)
    assert (evidence["candidate"], evidence["baseline"]) == pytest.approx(
        (psnr_of(10), psnr_of(20))
    )
    assert connect().get_run(decision["run_id"]).data.metrics["psnr"] == evidence["candidate"]


def test_too_small_a_gain_is_refused(name, incumbent, version, pairs):
    done = run("promote", version(21), "--pairs", pairs, "--min-gain", 1, "--json")
    assert_refused(done, "main metric", f"{psnr_of(19):.2f} against {psnr_of(20):.2f}")
    assert json.loads(done.stdout)["champion"] == champion(name) == incumbent
    assert last_decision(name, 2)["outcome"] == "refused"


def test_forcing_is_recorded_with_the_failed_gates(name, incumbent, version, pairs):
    worse = version(10)
    run_json("promote", worse, "--pairs", pairs, "--force", "--reason", "less halo")
    decision = last_decision(name, 2)
    assert champion(name) == worse
    assert (decision["outcome"], decision["reason"]) == ("forced", "less halo")
    assert not decision["gates"][0]["passed"]


def test_a_version_leads_to_the_evidence_and_a_reason_stays_text(name, incumbent, version, pairs):
    client, worse = connect(), version(10)
    client.update_model_version(name, "2", "Tuned from [its start](#/models).")
    reason = "<b>[a](b)</b>\n# *c* http://d"
    run_id = run_json("promote", worse, "--pairs", pairs, "--force", "--reason", reason)["run_id"]
    run_json("rollback", name)
    logged = client.get_run(run_id)
    lineage, forced, undone = client.get_model_version(name, "2").description.split("\n\n")
    assert lineage == "Tuned from [its start](#/models)."
    assert f"(#/experiments/{logged.info.experiment_id}/runs/{run_id}?" in forced
    assert "**rolled back**" in undone and f"(#/models/{name}/versions/1)" in undone
    assert logged.info.run_name == f"promotion of {name}/2: forced"
    findings = logged.data.tags["mlflow.note.content"]
    assert "**FAILED**, main metric" in findings
    for text in (forced, findings):
        shown = text.partition("Reason: ")[2]
        assert html.unescape(shown) == reason.replace("\n", " ") and not set(shown) & set("<[*:")
    kept = json.loads(Path(client.download_artifacts(run_id, "decision.json")).read_bytes())
    assert (kept["reason"], kept["gates"][0]["passed"]) == (reason, False)
    assert logged.data.metrics[f"psnr_{name}-1"] == pytest.approx(psnr_of(20))


def test_a_full_description_drops_its_oldest_decision(name, version, pairs):
    client, model = connect(), version(1)
    client.update_model_version(name, "1", "x" * 4800)
    for _ in range(2):
        run_id = json.loads(run("promote", model, "--pairs", pairs, "--json").stdout)["run_id"]
    lineage, refusal = client.get_model_version(name, "1").description.split("\n\n")
    assert len(lineage) == 4800 and run_id in refusal


def test_the_least_gain_can_be_asked_of_the_whole_interval(incumbent, version, tmp_path):
    varied = write_pairs(tmp_path / "varied", veils=(31, 31, 31, 60, 60))  # 20.8 dB, or 2.5.
    command = ("promote", version(30), "--pairs", varied, "--min-gain", 10)
    assert_refused(run(*command, "--significant"), "whole interval 10")
    assert run_json(*command)["outcome"] == "promoted"


@pytest.mark.parametrize(
    ("ships", "levels", "options", "rival"),
    [
        (30, 20, [], "for default"),
        (-20, -10, [], "for input"),
        (20, 21, ["--min-gain", 1], "for default"),
    ],
)
def test_a_first_champion_must_beat_the_shipped_model_and_the_input(
    name, version, shipped, pairs, ships, levels, options, rival
):
    shipped(ships)
    done = run("promote", version(levels), "--pairs", pairs, *options, "--json")
    assert_refused(done, rival)
    assert [gate["passed"] for gate in json.loads(done.stdout)["gates"]].count(False) == 1
    assert not connect().get_registered_model(name).aliases


def test_a_first_champion_must_spare_clear_photos_too(version, pairs):
    assert_refused(run("promote", version(30, careful=False), "--pairs", pairs), "clear photos")


def test_a_regression_on_another_set_is_refused(incumbent, version, pairs, tmp_path):
    thin = write_pairs(
        tmp_path / "thin", veils=(24, 24)
    )  # Off by 6 where the champion is off by 4.
    command = ("promote", version(30), "--pairs", pairs, "--also-pairs", thin)
    assert_refused(run(*command, "--tolerance", "psnr=3.4"), f"no regression on {thin}")
    assert run_json(*command, "--tolerance", "psnr=3.6")["outcome"] == "promoted"


def test_harm_to_clear_photos_is_refused(incumbent, version, pairs):
    command = ("promote", version(30, careful=False), "--pairs", pairs)
    assert_refused(run(*command), "clear photos", f"{psnr_of(30):.2f} dB")
    assert_refused(run(*command, "--clear", pairs / "clear"), "clear photos")
    assert run_json(*command, "--tolerance", "clear=12")["outcome"] == "promoted"


@pytest.mark.parametrize("data", ["--images {}/hazy", "--pairs {}"])
def test_a_score_without_truth_decides_nothing(name, incumbent, version, pairs, data):
    command = ("promote", version(30), *data.format(pairs).split(), "--metric", "dark_channel")
    assert_refused(run(*command), "without truth")
    assert champion(name) == incumbent
    assert run_json(*command, "--force")["outcome"] == "forced"


def test_the_latency_budget_binds_even_the_first_champion(version, pairs):
    command = ("promote", version(30), "--pairs", pairs, "--latency-size", "64x48")
    assert_refused(run(*command, "--max-latency-ms", 0), "latency", "64x48")
    assert run_json(*command, "--max-latency-ms", 1e9)["outcome"] == "promoted"


def test_detection_is_the_main_metric_or_a_guard(incumbent, version, pairs, tmp_path):
    images, boxes = write_labelled(tmp_path)
    command = ("promote", version(30), "--detector", write_detector(tmp_path / "detector"))
    assert_refused(run(*command, "--images", images, "--boxes", boxes), "mAP50 50.0 against 50.0")
    result = run_json(*command, "--pairs", pairs, "--also-images", images, "--also-boxes", boxes)
    assert result["gates"][1]["evidence"]["metric"] == "map50"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("clahe", "expected models:/NAME/VERSION"),
        ("models:/absent/1", "models:/absent/1"),
        ("models:/a/1 --tolerance psrn=1", "did you mean 'psnr'"),
        ("models:/a/1 --tolerance psnr=much", "much"),
        ("models:/a/1 --min-gain nan", "finite"),
        ("models:/a/1 --latency-size 1080p", "WIDTHxHEIGHT"),
        ("models:/a/1 --latency-size 10000x1", "from 1 to 9999"),
        ("models:/a/1 --name a", "--name goes with"),
        ("default --name a/b", "cannot name a model"),
        ("models:/a/1 --also-images x", "--also-boxes"),
    ],
)
def test_wrong_options_are_explained(pairs, arguments, message):
    assert_refused(run("promote", *arguments.split(), "--pairs", pairs), message)
