"""Whether an adapted model beats the shipped one, as `promote` would judge it, and in words."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import torch

from clearway.datasets.recordings.frames import Frame
from clearway.datasets.recordings.site import Site
from clearway.evaluation.gates import Gate, Rules, better
from clearway.evaluation.metrics import VIEW, choose_metrics
from clearway.evaluation.pages import Verdict
from clearway.evaluation.recordings.cases import Recordings
from clearway.evaluation.recordings.gates import Checks, run_checks
from clearway.evaluation.results import INPUT, Evaluation
from clearway.evaluation.scoring import Models, score
from clearway.evaluation.summary import Summary, summarize
from clearway_models.errors import some


@dataclass(frozen=True)
class Proof:
    outcome: str  # better, not better or unproven.
    verdict: Verdict
    gates: list[Gate]
    checks: Checks
    scores: Evaluation | None
    summary: Summary | None


def prove(models: Models, data: Recordings, device: torch.device) -> Proof:
    """`models` has the adapted model, then the shipped one."""
    (model, shipped), checks = models, run_checks(models, data)
    gates, scores, summary = checks.gates(model, shipped), None, None
    if data.count:
        scores = score(models, data, choose_metrics([], VIEW), device)
        summary = summarize(scores)
        gates[:0] = [better(scores, model, baseline, Rules()) for baseline in (shipped, INPUT)]
    failed = [f"{gate.name.capitalize()}: {gate.finding}." for gate in gates if not gate.passed]
    if not failed:
        headline = f"{model} is better than the shipped model on fog that it has not seen"
        details = [
            f"{gate.finding.partition(';')[0]}." for gate in gates if gate.name != "real fog"
        ]
        return Proof(
            "better", Verdict(headline, details, "good", model), gates, checks, scores, summary
        )
    if data.simulated or (scores and scores.scenes < data.least_scenes):
        why = "no real fog" if data.simulated else "too little fog"
        verdict = Verdict(f"{model} is unproven: there was {why} to judge it on", failed, "unsure")
        return Proof("unproven", verdict, gates, checks, scores, summary)
    verdict = Verdict(f"{model} does not beat the shipped model; keep using that", failed, "bad")
    return Proof("not better", verdict, gates, checks, scores, summary)


def with_gates(summary: Summary, gates: Sequence[Gate]) -> Summary:
    """An evaluation, with the first model's gates in its verdict. One that fails is no winner."""
    verdict, model = dict(summary["verdict"]), summary["model"]
    lines = [
        f"{'Passed' if g.passed else 'FAILED'} by {model}, {g.name}: {g.finding}." for g in gates
    ]
    verdict["details"] = [*verdict["details"], *lines]
    if (failed := [gate.name for gate in gates if not gate.passed]) and verdict["winner"] == model:
        headline = f"{model} scores best, but fails on {' and '.join(failed)}"
        verdict |= {"headline": headline, "tone": "unsure", "winner": None}
    return summary | {"verdict": verdict, "gates": [asdict(gate) for gate in gates]}


def left_out(
    frames: Sequence[Frame], data: Recordings, site: Site, duplicates: int, faults: Sequence[str]
) -> list[str]:
    """A plain account of what these recordings did not allow."""

    def count(kind: str) -> int:
        return sum(frame.kind == kind for frame in frames)

    foggy = [frame for frame in frames if frame.kind == "fog" and not frame.held_out]
    unpaired = sum(frame.view not in site.views for frame in foggy)
    days = [
        {(f.camera, f.day) for f in frames if f.kind == "fog" and f.held_out == side}
        for side in (False, True)
    ]
    notes = {
        "No frame is clear by day, so no depth was measured and the fog was not fitted. The model "
        "learnt from simulated fog on general photos. Add a clear day.": not count("clear"),
        "No frame is foggy by day, so the model learnt from simulated fog with a guessed depth. "
        "Add a foggy morning.": not count("fog"),
        f"{unpaired} foggy frames have no clear frame of their view, as when a camera moves. They "
        "served to fit the simulation, and were not trained on.": unpaired and count("clear"),
        "The scores are on simulated fog, like that of training, which flatters the "
        "model.": data.simulated and data.count,
        "Some foggy frames that judge the model are a later stretch of a day that it trained on. "
        "Another foggy day would be a harder test.": days[0] & days[1],
        "No clear frame was left over, so harm to clear frames was not measured.": count("clear")
        and not data.clear,
        f"{count('night')} night frames were not improved on: the model is taught to treat them as "
        "before.": count("night"),
        f"{count('skip')} frames were skipped, as neither clear nor foggy.": count("skip"),
        f"{duplicates} near-duplicates were dropped.": duplicates,
        f"{len(faults)} files were wholly or partly unusable: {some(faults, 5)}": faults,
    }
    return [note for note, applies in notes.items() if applies]
