"""Which model won an evaluation, in words. A win is what `promote` would accept."""

from collections import Counter
from collections.abc import Mapping

from clearway.evaluation.gates import Rules, better
from clearway.evaluation.metrics import BOXES, METRICS, NOTHING
from clearway.evaluation.pages import Verdict
from clearway.evaluation.results import INPUT, Evaluation

NO_TRUTH = Verdict(
    "These numbers cannot name a winner",
    [
        "They describe pictures and do not judge them: noise, halos and crushed shadows can "
        "improve them just as removing haze does.",
        "Judge by the pictures, ask people with --ranking, or score against truth with --pairs "
        "or --boxes.",
    ],
    "unsure",
)


def judge(scores: Evaluation, seen: Mapping[str, int]) -> Verdict:
    """By the main metric. `seen` counts, by row, the photos that it was trained or tuned on."""
    name, metric = scores.metrics[0], METRICS[scores.metrics[0]]
    if metric.needs == NOTHING:
        return NO_TRUTH
    best, *others = sorted(scores.rows, key=lambda r: -metric.sign * scores.mean(r, name)["value"])
    close = [row for row in others if not better(scores, best, row, Rules()).passed]
    details = [_lead(scores, best, row, row not in close) for row in others]
    details += _dissent(scores, best)
    if scores.detects:
        details += [_losses(scores, row) for row in scores.rows[1:]]

    if scores.scenes < (enough := scores.data.least_scenes):
        few = f"Too few scenes for a winner ({scores.scenes} of {enough}); {best} leads"
        return Verdict(few, details, "unsure")
    if best == INPUT:
        winner = None if close else INPUT
        return Verdict(
            f"No model beats the input, which leads on {metric.label}", details, "bad", winner
        )
    if seen.get(best):
        unfair = f"No fair winner: {best} leads, but has seen {seen[best]} of the photos"
        return Verdict(unfair, details, "unsure")
    if close:
        tie = f"No clear winner on {metric.label}: {best} leads {' and '.join(close)} by too little"
        return Verdict(tie, details, "unsure")
    return Verdict(f"{best} is best on {metric.label}", details, "good", best)


def _lead(scores: Evaluation, best: str, other: str, is_sure: bool) -> str:
    name, metric = scores.metrics[0], METRICS[scores.metrics[0]]
    change = metric.show_estimate(scores.change(best, name, other), signed=True)
    text = f"Against {other}: {change}{'' if is_sure else ', which may be chance'}."
    if metric.needs == BOXES:
        return text
    gains = metric.sign * (scores.per_case(best, name) - scores.per_case(other, name))
    return f"{text} Better on {sum(gains > 0)} of {len(gains)} photos, worse on {sum(gains < 0)}."


def _dissent(scores: Evaluation, best: str) -> list[str]:
    """Where another metric surely prefers another row."""
    return [
        f"{METRICS[name].label} disagrees: {row} against {best} is "
        f"{METRICS[name].show_estimate(scores.change(row, name, best), signed=True)}."
        for name in scores.metrics[1:]
        for row in scores.rows
        if better(scores, row, best, Rules(metric=name)).passed
    ]


def _losses(scores: Evaluation, row: str) -> str:
    objects = [each for photo in scores.sightings[row] for each in photo]
    lost = Counter(each.box.label for each in objects if each.fate == "lost")
    classes = ", ".join(f"{label} {count}" for label, count in lost.most_common())
    return (
        f"Of {len(objects)} objects, {row} gains {sum(each.fate == 'gained' for each in objects)} "
        f"and loses {lost.total()}{f' ({classes})' if lost else ''}."
    )
