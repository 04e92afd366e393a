import pytest

from clearway.evaluation.cases import Source
from clearway.workflows.adapt import adapt
from clearway.workflows.evaluate import Outputs, evaluate
from clearway.workflows.request import adapting_request
from clearway_models.errors import ClearwayError
from sites import write_site


def test_a_users_recipe_builds_on_the_one_for_adapting(tmp_path):
    (recipe := tmp_path / "quay.yaml").write_text("adapt: {trials: 5}\nsynthesis.jpeg.share: 0.9")
    config, asked, _ = adapting_request([str(recipe), "adapt.mix.real=0.1"], 7, None)
    assert (config.name, config.objective, config.train.steps) == ("quay", "adapt", 7)
    assert (config.adapt.trials, config.adapt.mix.real) == (5, 0.1)
    assert "synthesis.jpeg.share" in asked


@pytest.mark.parametrize(
    ("argument", "cause"),
    [("default", "must extend `adapt`"), ("adapt.trails=3", "did you mean 'adapt.trials'")],
)
def test_a_wrong_recipe_is_refused(argument, cause):
    with pytest.raises(ClearwayError, match=cause):
        adapting_request([argument], None, None)


def test_a_folder_without_recordings_is_refused_before_ray_starts(tmp_path):
    (tmp_path / "notes.txt").write_text("fog")
    with pytest.raises(ClearwayError, match="holds no videos and no photos"):
        adapt(str(tmp_path), None, *adapting_request([], None, None), "run", None, None)


def test_evaluate_takes_recordings_and_reports_the_gates(tmp_path):
    source, shown = Source("recordings", str(write_site(tmp_path / "site", (3,), 1))), []
    outputs = Outputs(str(tmp_path / "report"), 1, None, 1, False, False)
    evaluate(["default"], [], source, None, [], outputs, "cpu", shown.append)
    (summary,) = shown
    assert summary["count"] == 3 and summary["structure"] > summary["structure_input"]
    assert {gate["name"]: gate["passed"] for gate in summary["gates"]}["no painting from memory"]
    assert "faint objects" in (tmp_path / "report/report.html").read_text()
