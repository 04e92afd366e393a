import pytest

from clearway.evaluation.gallery import worst_cases
from clearway.evaluation.verdict import judge
from evaluation.samples import written_scores


@pytest.mark.parametrize(
    ("metric", "b", "seen", "winner", "headline"),
    [
        ("psnr", [25] * 5, {}, "b", "b is best"),
        ("psnr", [25] * 5, {"b": 2}, None, "No fair winner"),
        ("psnr", [30, 30, 30, 15, 15], {}, None, "No clear winner"),
        ("lpips", [25] * 5, {}, "input", "No model beats the input"),
        ("contrast", [25] * 5, {}, None, "cannot name a winner"),
    ],
)
def test_a_winner_is_named_only_when_sure(metric, b, seen, winner, headline):
    verdict = judge(written_scores(metric, input=[10] * 5, a=[20] * 5, b=b), seen)
    assert verdict.winner == winner and headline in verdict.headline


def test_another_metrics_dissent_is_told():
    scores = written_scores("psnr", input=[10] * 5, a=[20] * 5)
    scores.metrics.append("ssim")
    for case in scores.cases:
        case.scores["input"]["ssim"], case.scores["a"]["ssim"] = 0.8, 0.7
    assert "SSIM disagrees: input against a is +0.100" in judge(scores, {}).details[-1]


def test_every_models_worst_cases_are_shown():
    scores = written_scores("psnr", input=[9] * 5, a=[11, 12, 30, 30, 30], b=[30, 30, 30, 30, 15])
    assert {n: model for n, (model, _) in worst_cases(scores, 2).items()} == {0: "a", 4: "b"}
    assert len(worst_cases(scores, 16)) == 5
