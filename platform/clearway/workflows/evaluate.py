"""An evaluation from start to end: open the data, load the models, score them, keep the results."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from clearway.evaluation.applications import load_applications
from clearway.evaluation.cases import ReadOptions, Source, open_cases
from clearway.evaluation.metrics import VIEW, choose_metrics
from clearway.evaluation.ranking import check_study, write_study
from clearway.evaluation.recordings.cases import Recordings
from clearway.evaluation.recordings.proof import with_gates
from clearway.evaluation.report import PAGE, report_page
from clearway.evaluation.result_folders import open_results
from clearway.evaluation.results import INPUT
from clearway.evaluation.scoring import score
from clearway.evaluation.summary import Summary, score_files, summarize
from clearway.evaluation.table_formats import table_files
from clearway.evaluation.tables import score_records, score_tables
from clearway.runtime import storage
from clearway.runtime.devices import choose_device
from clearway.workflows.lineup import load_lineup
from clearway.workflows.recordings import recording_gates, unseen_recordings
from clearway_models.errors import ClearwayError


@dataclass(frozen=True)
class Outputs:
    report: str | None
    pictures: int
    ranking: str | None
    ranking_photos: int
    log: bool
    log_report: bool
    segmenter: str | None = None
    captioner: str | None = None


def evaluate(
    models: Sequence[str],
    chains: Sequence[Sequence[str]],
    source: Source,
    reading: ReadOptions,
    metrics: Sequence[str],
    outputs: Outputs,
    device_name: str | None,
    show: Callable[[Summary], None],
    results: Mapping[str, str] | None = None,
) -> None:
    """Scores can take an hour, so `show` gets them even if keeping them fails."""
    if (outputs.segmenter or outputs.captioner) and not (outputs.report and outputs.pictures):
        raise ClearwayError("--segmenter and --captioner need --report, with one picture or more")
    if outputs.log_report and not (outputs.report and outputs.log):
        raise ClearwayError("--log-report needs --report, and cannot go with --no-log")
    if results and source.kind not in ("pairs", "images"):
        raise ClearwayError("--results goes with --pairs or --images, whose photos are files")
    device = choose_device(device_name)
    data = None if source.kind == "recordings" else open_cases(source, reading, device)
    metrics = choose_metrics(metrics, data.evidence if data else VIEW)
    lineup = load_lineup(models or ([] if chains or results else ["default"]), chains, device)
    data = data or unseen_recordings(source.uri, [*lineup.versions.values()])
    if results:
        if taken := results.keys() & {INPUT, *lineup.models}:
            raise ClearwayError(f"--results: another row is already named '{min(taken)}'")
        data, rows = open_results(results, data)
        lineup = lineup._replace(models={**lineup.models, **rows})
    if outputs.ranking:
        check_study(outputs.ranking, lineup.models)
    applications = load_applications(outputs.segmenter, outputs.captioner, device)

    evaluation = score(lineup.models, data, metrics, device)
    summary = summarize(evaluation, lineup.seen)
    if isinstance(data, Recordings):
        row = summary["model"]
        checks = recording_gates(row, lineup.models[row], data, device)
        summary = with_gates(summary, checks)

    written = {}
    try:
        files = score_files(evaluation, summary)
        if outputs.report:
            html = report_page(evaluation, summary, lineup.models, outputs.pictures, applications)
            page = {PAGE: html}
            tables = table_files("tables", score_tables(summary), score_records(summary))
            for name, content in (files | tables | page).items():
                storage.write_bytes(storage.join(outputs.report, name), content)
            written["report"] = storage.redact(storage.join(outputs.report, PAGE))
            files |= page if outputs.log_report else {}
        if outputs.ranking:
            study = write_study(outputs.ranking, lineup.models, data, outputs.ranking_photos)
            written["ranking"] = storage.redact(study)
        if outputs.log:
            from clearway.registry.client import connect  # These import MLflow.
            from clearway.registry.evaluations import log_evaluation

            written["run_id"] = log_evaluation(connect(), summary, files, lineup.versions)
    finally:
        show(summary | written)
