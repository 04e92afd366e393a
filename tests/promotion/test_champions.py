import pytest

import clearway
from clearway.registry.catalog import Version
from clearway.registry.client import connect
from clearway.registry.promotion import current_champion, promote
from evaluation.samples import picture, psnr_of, run, run_json
from support import assert_refused


def test_rollback_walks_back_through_every_champion(name, version, pairs):
    first, second, third = version(10), version(20), version(30)
    assert_refused(run("rollback", name), "no champion")
    for model in (first, second, third, third, first):
        run_json("promote", model, "--pairs", pairs, "--force")
    assert [run_json("rollback", name)["champion"] for _ in range(3)] == [third, second, first]
    assert_refused(run("rollback", name), "no previous champion")
    served = clearway.load(f"models:/{name}@champion").restore(picture() + 40)
    assert (served == picture() + 30).all()


def test_a_champion_that_changed_during_scoring_is_not_replaced(name, version, pairs):
    run_json("promote", version(10), "--pairs", pairs)
    version(20)
    with pytest.raises(clearway.ClearwayError, match="changed while"):
        promote(connect(), Version(name, 2), None, {"outcome": "promoted"})
    assert current_champion(connect(), name) == Version(name, 1)


def test_models_lists_versions_aliases_and_scores(name, version, pairs):
    first, second = version(20), version(30)
    run_json("promote", first, "--pairs", pairs)
    both = ("--model", f"models:/{name}@champion", "--model", second)
    run_json("evaluate", *both, "--pairs", pairs)
    listing = run_json("models", name)
    assert listing["champion"] == first
    assert [entry["aliases"] for entry in listing["versions"]] == [["champion"], []]
    found = [record["metrics"]["psnr"] for v in listing["versions"] for record in v["scores"]]
    assert found == pytest.approx([psnr_of(20), psnr_of(10)])
    line = next(line for line in run("models").stdout.splitlines() if line.startswith(first))
    assert "champion" in line and f"psnr {psnr_of(20):.2f}" in line


def test_a_version_never_evaluated_shows_its_training_score(name, version):
    version(10)
    run_id = connect().get_model_version(name, "1").run_id
    connect().log_metric(run_id, "validation/psnr", 21.5)
    assert "psnr 21.5 at training's last validation" in run("models", name).stdout


def test_an_unknown_name_is_text_and_is_named(name, version):
    version(10)
    assert_refused(run("models", f"{name}' OR name LIKE '%"), "no registered model")
    assert_refused(run("rollback", "absent"), "absent")


def test_records_from_a_newer_clearway_are_not_misread(name, version):
    version(10)
    client = connect()
    client.set_model_version_tag(name, "1", "clearway.scores.x", '{"version": 2}')
    assert_refused(run("models", name), "newer Clearway")
    client.delete_registered_model(name)
