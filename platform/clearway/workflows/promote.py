"""A promotion from start to end: score the rivals, apply the gates, record the outcome."""

from dataclasses import asdict
from typing import Any

import torch

from clearway.evaluation.gates import Contest, GateData, Rules
from clearway.evaluation.report.files import score_files
from clearway.evaluation.results import INPUT
from clearway.evaluation.summary import summarize
from clearway.registry.aliases import current_champion, promote, record_decision
from clearway.registry.catalog import find_version
from clearway.registry.client import connect
from clearway.registry.evaluations import log_evaluation
from clearway.registry.shipped import SHIPPED, is_shipped
from clearway.workflows.lineup import load_lineup

Decision = dict[str, Any]


def decide(
    model: str, data: GateData, rules: Rules, device: torch.device, force: bool, reason: str
) -> Decision:
    """Its `outcome` is promoted, forced, refused or, for the champion itself, unchanged."""
    candidate = find_version(model)
    client = connect()
    champion = current_champion(client, candidate.name)
    ours, theirs = str(candidate), str(champion) if champion else None
    if candidate == champion:
        return {"outcome": "unchanged", "candidate": ours, "champion": ours, "gates": []}

    # Until a name has a champion, its user runs the shipped model, or nothing at all.
    rivals = [theirs] if theirs else [INPUT] if is_shipped(client, candidate) else [SHIPPED, INPUT]
    loaded = [ours, *(each for each in rivals if each != INPUT)]
    models, versions, seen = load_lineup(loaded, [], device)
    gates, evaluation = Contest(ours, rivals, models, seen[ours], rules, device).run(data)
    summary = summarize(evaluation, seen)
    outcome = "promoted" if all(g.passed for g in gates) else "forced" if force else "refused"
    decision = {
        "outcome": outcome,
        "candidate": ours,
        "champion": theirs if outcome == "refused" else ours,
        "previous": theirs,
        "reason": reason,
        "rules": asdict(rules),
        "gates": [asdict(gate) for gate in gates],
        "run_id": log_evaluation(client, summary, score_files(evaluation, summary), versions),
    }
    if outcome == "refused":
        record_decision(client, candidate, decision)
    else:
        promote(client, candidate, champion, decision)
    return decision
