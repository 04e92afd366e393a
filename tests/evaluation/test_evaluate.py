import json
import subprocess
import sys

import numpy as np
import pytest
from skimage.metrics import structural_similarity

from clearway.datasets.manifest import Manifest, commit_manifest
from clearway.datasets.shards import Sample, write_shard
from clearway.evaluation.gates import Rules
from clearway.evaluation.metrics import LOWER, METRICS, TRUTH, metric
from clearway.registry.client import connect
from evaluation.samples import (
    picture,
    psnr_of,
    run,
    run_json,
    save,
    scores,
    shift_model,
    write_pairs,
)
from support import ROOT, assert_refused


@pytest.fixture
def pairs(tmp_path):
    return write_pairs(tmp_path / "pairs", veils=(35, 40, 60))


def test_scores_are_means_of_per_photo_values(pairs, tmp_path):
    result = scores("--pairs", pairs, "--model", shift_model(tmp_path, 30))
    window = {"gaussian_weights": True, "sigma": 1.5, "use_sample_covariance": False}
    similarity = [
        structural_similarity(picture(n), picture(n) + off, channel_axis=2, **window)
        for n, off in enumerate((5, 10, 30))
    ]
    assert result["count"] == 3
    assert result["psnr"] == pytest.approx(psnr_of(np.array([5, 10, 30])).mean())
    assert result["psnr_input"] == pytest.approx(psnr_of(np.array([35, 40, 60])).mean())
    assert result["ssim"] == pytest.approx(np.mean(similarity), abs=1e-4)
    gain = result["rows"][1]["gains"]["psnr"]
    assert 0 < gain["low"] < gain["value"] < gain["high"]


def test_models_and_chains_are_rows_beside_the_input(pairs, tmp_path):
    ten, twenty, thirty = (shift_model(tmp_path, levels) for levels in (10, 20, 30))
    models = ("--model", thirty, "--model", "clahe", "--chain", f"{ten},{twenty}")
    rows = scores("--pairs", pairs, *models)["rows"]
    assert [row["model"] for row in rows] == ["input", thirty, "clahe", f"{ten} then {twenty}"]
    assert rows[3]["scores"] == rows[1]["scores"] != rows[2]["scores"]


def test_photos_without_truth_get_statistics(pairs, tmp_path):
    result = scores("--images", pairs / "hazy", "--model", shift_model(tmp_path, 250))
    assert "psnr" not in result
    assert (result["black_input"], result["black"], result["contrast"]) == (0, 100, 0)


def write_dataset(uri, splits):
    """Four samples of two photos in each split. The darker a sample, the thicker its veil."""
    samples = [
        Sample(
            f"{n // 2}.png",
            n % 2,
            {"clear": picture(n), "low_hazy": picture(n) + 10 * (n + 2)},
            {"exposure": 1 - n / 4, "mean_transmission": 0.5},
        )
        for n in range(4)
    ]
    shards = [write_shard(uri, f"{split}.parquet", split, samples) for split in splits]
    commit_manifest(uri, Manifest(shards=shards))
    return uri


def test_a_datasets_validation_split_is_scored_by_level_of_darkness(tmp_path):
    dataset, model = (
        write_dataset(str(tmp_path), ("train", "validation")),
        shift_model(tmp_path, 10),
    )
    result = scores("--dataset", dataset, "--model", model, "--report", tmp_path / "out")
    assert (result["count"], result["scenes"]) == (4, 2)
    levels = {
        level["from"]: level["scores"][model]["psnr"] for level in result["levels"]["darkness"]
    }
    assert levels == pytest.approx({n / 4: psnr_of(10 * (n + 1)) for n in range(4)})
    assert [level["count"] for level in result["levels"]["haze"]] == [4]


def test_a_dataset_without_validation_samples_is_refused(tmp_path):
    dataset = write_dataset(str(tmp_path), ["train"])
    assert_refused(run("evaluate", "--dataset", dataset, "--model", "clahe"), "no validation")


def test_the_run_is_logged_by_model_and_with_photos_only_on_request(pairs, tmp_path, monkeypatch):
    # The promotion tests' registry, since creating a database takes seconds.
    monkeypatch.setenv("CLEARWAY_HOME", str(tmp_path.parent / "promotion-home"))
    models = ("--model", "clahe", "--model", shift_model(tmp_path / "own", 30))
    client = connect()
    for options, page in [([], set()), (["--log-report"], {"report.html"})]:
        result = run_json("evaluate", "--pairs", pairs, *models, "--report", tmp_path, *options)
        files = {entry.path for entry in client.list_artifacts(result["run_id"])}
        assert files == {"scores.csv", "scores.json"} | page
    logged = client.get_run(result["run_id"])
    assert logged.info.status == "FINISHED"
    rows = dict(zip(("_input", "_clahe", "_own-shift30"), result["rows"], strict=True))
    assert logged.data.metrics == {
        metric + suffix: score["value"]
        for suffix, row in {**rows, "": rows["_clahe"]}.items()
        for metric, score in row["scores"].items()
    }


def test_a_new_metric_is_one_function(pairs, tmp_path, request):
    request.addfinalizer(lambda: METRICS.pop("offset"))

    @metric("Offset", LOWER, TRUTH, digits=1, tolerance=2)
    def offset(output, pictures, device):
        """Levels above the truth."""
        return output.mean() - pictures.truth.mean()

    options = ("--model", shift_model(tmp_path, 30), "--metrics", "offset", "--report", tmp_path)
    assert scores("--pairs", pairs, *options)["offset"] == pytest.approx(15)
    assert "Offset" in (tmp_path / "report.html").read_text()
    assert Rules().tolerance("offset") == 2


def test_the_job_prints_one_json_object(pairs, tmp_path):
    job = [sys.executable, ROOT / "jobs/evaluate.py", "--pairs", pairs, "--model", "dark-channel"]
    done = subprocess.run([*job, "--no-log", "--json"], capture_output=True, check=True)
    assert json.loads(done.stdout)["count"] == 3


def test_scores_are_printed_even_if_the_report_cannot_be_written(pairs):
    blocked = pairs / "hazy/0.png/report"
    done = run("evaluate", "--pairs", pairs, "--model", "clahe", "--report", blocked)
    assert_refused(done, blocked)
    assert "PSNR" in done.stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "exactly one of"),
        ("--pairs {} --images {}", "exactly one of"),
        ("--pairs {} --boxes {}", "--boxes goes with --images"),
        ("--pairs {} --metrics psnr,lpip", "did you mean 'lpips'"),
        ("--images {} --metrics psnr", "needs ground truth"),
        ("--pairs {} --chain clahe", "FIRST,SECOND"),
        ("--pairs {} --class-map van", "joined by '='"),
        ("--pairs {} --log-report", "needs --report"),
        ("--pairs {}/absent", "absent: no such file"),
    ],
)
def test_wrong_options_are_explained(pairs, options, message):
    assert_refused(
        run("evaluate", "--model", "clahe", *options.replace("{}", str(pairs)).split()), message
    )


def test_a_damaged_photo_is_named(pairs):
    (pairs / "hazy/1.png").write_bytes((pairs / "hazy/1.png").read_bytes()[:200])
    assert_refused(run("evaluate", "--pairs", pairs, "--model", "clahe"), "hazy/1.png", "damaged")


def test_a_tiny_black_photo_can_be_scored(tmp_path):
    for side in ("hazy", "clear"):
        save(tmp_path / side / "dot.png", np.zeros((2, 2, 3), np.uint8))
    options = ("--model", shift_model(tmp_path, 10), "--report", tmp_path / "out")
    assert scores("--pairs", tmp_path, *options)["psnr"] == 100
