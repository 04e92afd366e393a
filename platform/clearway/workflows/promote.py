"""A promotion from start to end: score the candidate and its baselines, judge, record."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from clearway.evaluation import gates
from clearway.evaluation.cases import (
    CaseSet,
    ReadOptions,
    Source,
    clear_cases,
    open_cases,
    photo_cases,
)
from clearway.evaluation.gates import Rules
from clearway.evaluation.metrics import METRICS, NOTHING, TRUTH, choose_metrics
from clearway.evaluation.recordings.cases import Recordings
from clearway.evaluation.results import INPUT
from clearway.evaluation.scoring import Restore, score
from clearway.evaluation.summary import score_files, summarize
from clearway.registry.aliases import current_champion, make_champion, record_refusal
from clearway.registry.catalog import Version, find_version
from clearway.registry.client import connect
from clearway.registry.evaluations import log_promotion
from clearway.registry.shipped import SHIPPED, is_shipped, shipped_version
from clearway.runtime.devices import choose_device
from clearway.runtime.timing import Size, median_ms
from clearway.workflows.lineup import load_lineup
from clearway.workflows.recordings import recording_gates, unseen_recordings
from clearway_models.errors import ClearwayError

Decision = dict[str, Any]


@dataclass(frozen=True)
class GateData:
    main: Source  # Where the candidate must win.
    others: Sequence[Source]  # Where it must not lose.
    clear: str | None  # Photos that it must leave alone; by default, the main set's truth.
    reading: ReadOptions


def promote(
    model: str,
    name: str | None,
    data: GateData,
    rules: Rules,
    device_name: str | None,
    force: bool,
    reason: str,
) -> Decision:
    """Its `outcome` is promoted, forced, refused or, for the champion itself, unchanged."""
    if name is not None and model != SHIPPED:
        raise ClearwayError(f"--name goes with `promote {SHIPPED}`; a version has its own name")
    device = choose_device(device_name)
    main: CaseSet
    if data.main.kind == "recordings":
        main = unseen_recordings(data.main.uri, _contenders(model, name))
    else:
        main = open_cases(data.main, data.reading, device)
    others = [open_cases(each, data.reading, device) for each in data.others]
    clear = photo_cases(data.clear) if data.clear else main if main.evidence == TRUTH else None
    metrics = _main_metrics(rules.metric, main)

    client = connect()
    version = shipped_version(client, name or SHIPPED) if model == SHIPPED else find_version(model)
    champion = current_champion(client, version.name)
    candidate, previous = str(version), str(champion) if champion else None
    if version == champion:
        return {"outcome": "unchanged", "candidate": candidate, "champion": candidate, "gates": []}
    # Until a name has a champion, its user runs the shipped model, or nothing at all.
    in_use = previous or (INPUT if is_shipped(client, version) else SHIPPED)
    baselines = [SHIPPED, INPUT] if in_use == SHIPPED else [in_use]
    rows = [candidate] if in_use == INPUT else [candidate, in_use]
    models, versions, seen = load_lineup(rows, [], device)

    # Every gate runs, even after one fails, so that the record is whole.
    scored = [score(models, main, metrics, device)]
    findings = [gates.better(scored[0], candidate, baseline, rules) for baseline in baselines]
    if isinstance(main, Recordings) and not is_shipped(client, version):
        findings += recording_gates(candidate, models[candidate], main, device)
    for other in others:
        scored.append(score(models, other, [_metric_for(other, metrics[0])], device))
        findings.append(gates.no_regression(scored[-1], candidate, in_use, rules))
    if clear and in_use != INPUT:  # No model leaves a clear photo as well alone as doing nothing.
        scored.append(score(models, clear_cases(clear), ["psnr"], device))
        findings.append(gates.spares_clear_photos(scored[-1], candidate, in_use, rules))
    if seen[candidate]:
        findings.append(gates.unseen(scored, seen[candidate]))
    if rules.max_latency_ms is not None:
        size, budget = rules.latency_size, rules.max_latency_ms
        taken = _latency_ms(models[candidate], size)
        findings.append(gates.fast_enough(taken, budget, size, str(device)))

    outcome = "promoted" if all(g.passed for g in findings) else "forced" if force else "refused"
    decision: Decision = {
        "outcome": outcome,
        "candidate": candidate,
        "champion": previous if outcome == "refused" else candidate,
        "previous": previous,
        "reason": reason,
        "rules": asdict(rules),
        "gates": [asdict(gate) for gate in findings],
    }
    summary = summarize(scored[0], seen)
    files = score_files(scored[0], summary)
    with log_promotion(client, decision, summary, files, versions) as run_id:
        decision["run_id"] = run_id
        if outcome == "refused":
            record_refusal(client, version, decision)
        else:
            make_champion(client, version, champion, decision)
    return decision


def _contenders(model: str, name: str | None) -> list[Version]:
    """The candidate and its champion. Neither may be judged on what it was adapted on."""
    candidate = None if model == SHIPPED else find_version(model)
    champion = current_champion(connect(), candidate.name if candidate else name or SHIPPED)
    return [each for each in (candidate, champion) if each]


def _main_metrics(named: str | None, main: CaseSet) -> list[str]:
    """The metric that decides, then the usual ones for the record."""
    if named is None and main.evidence == NOTHING:
        raise ClearwayError(
            "photos alone cannot show which model is better: add --boxes, or use --pairs, "
            "--dataset or --recordings"
        )
    usual = choose_metrics([], main.evidence)
    return choose_metrics([named, *usual], main.evidence) if named else usual


def _metric_for(data: CaseSet, main_metric: str) -> str:
    fits = METRICS[main_metric].needs == data.evidence
    return main_metric if fits else choose_metrics([], data.evidence)[0]


def _latency_ms(restore: Restore, size: Size) -> float:
    """From array to array, so a GPU's copies and its waiting are included."""
    frame = np.random.default_rng(0).integers(0, 256, (size.height, size.width, 3), np.uint8)
    return median_ms(lambda: restore(frame), 0, warm_up=2, runs=5)[0]
