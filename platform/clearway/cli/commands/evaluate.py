from typing import TYPE_CHECKING, Annotated

from typer import Option

from clearway import ClearwayError
from clearway.cli import scoring_options as shared
from clearway.cli.output import JsonFlag, emit, text_table
from clearway.runtime import storage

if TYPE_CHECKING:
    from clearway.evaluation.summary import Summary


def command(
    model: Annotated[
        list[str] | None,
        Option("--model", metavar="MODEL", help="A model to score; repeat it to compare."),
    ] = None,
    chain: Annotated[
        list[str] | None,
        Option(metavar="FIRST,SECOND", help="Models run one after the other, as one row."),
    ] = None,
    pairs: shared.Pairs = None,
    crop_truth: shared.CropTruth = False,
    dataset: shared.Dataset = None,
    images: shared.Images = None,
    boxes: shared.Boxes = None,
    metrics: Annotated[
        list[str] | None,
        Option(
            metavar="A,B",
            help="From psnr, ssim, lpips, map50, contrast, dark_channel, clipped and black; the "
            "first is the main one. LPIPS is slow on a CPU, so it runs only when named.",
        ),
    ] = None,
    report: Annotated[
        str | None, Option(metavar="DIR", help="Write report.html, scores.csv and scores.json.")
    ] = None,
    pictures: Annotated[int, Option(min=0, help="How many worst cases the report shows.")] = 16,
    ranking: Annotated[
        str | None, Option(metavar="DIR", help="Write a blind ranking page and its key.")
    ] = None,
    ranking_photos: Annotated[int, Option(min=1, help="How many photos people rank.")] = 16,
    detector: shared.Detector = shared.DEFAULT_DETECTOR,
    detector_size: shared.DetectorSize = None,
    classes: shared.Classes = None,
    class_map: shared.ClassMap = None,
    device: shared.Device = None,
    log: Annotated[bool, Option(help="Log the scores to MLflow.")] = True,
    log_report: Annotated[
        bool, Option("--log-report", help="Log report.html too, with its copies of your photos.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Score models on pairs, a simulated dataset, or photos with or without boxes."""
    from clearway.evaluation.metrics import choose_metrics
    from clearway.evaluation.ranking.study import check_study, write_study
    from clearway.evaluation.report.files import PAGE, report_page, score_files
    from clearway.evaluation.scoring import evaluate
    from clearway.evaluation.summary import summarize
    from clearway.runtime.devices import choose_device
    from clearway.workflows.lineup import load_lineup

    if log_report and not (report and log):
        raise ClearwayError("--log-report needs --report, and cannot go with --no-log")
    hardware = choose_device(device)
    detection = shared.detection_options(detector, detector_size, classes, class_map)
    data = shared.open_data(pairs, dataset, images, boxes, detection, hardware, crop_truth)
    chosen = choose_metrics(shared.listed(metrics), data.evidence)
    chains = [shared.listed([steps]) for steps in chain or ()]
    named = model or ([] if chains else ["default"])
    models, versions, seen = load_lineup(named, chains, hardware)
    if ranking:
        check_study(ranking, models)

    evaluation = evaluate(models, data, chosen, hardware)
    summary = summarize(evaluation, seen)
    written = {}
    try:  # Scores can take an hour, so they are printed even if keeping them fails.
        files = score_files(evaluation, summary)
        if report:
            files[PAGE] = report_page(evaluation, summary, models, pictures)
            for name, content in files.items():
                storage.write_bytes(storage.join(report, name), content)
            written["report"] = storage.redact(storage.join(report, PAGE))
        if ranking:
            written["ranking"] = storage.redact(write_study(ranking, models, data, ranking_photos))
        if log:
            from clearway.registry.client import connect
            from clearway.registry.evaluations import log_evaluation

            logged = {name: file for name, file in files.items() if name != PAGE or log_report}
            written["run_id"] = log_evaluation(connect(), summary, logged, versions)
    finally:
        emit(summary | written, _as_text(summary, written), as_json)


def _as_text(summary: "Summary", written: dict[str, str]) -> str:
    from clearway.evaluation.tables import level_table, scope, score_tables

    tables = score_tables(summary)
    if summary["data"]["kind"] == "dataset":
        tables.append(level_table(summary, "darkness"))
    labels = {"report": "Report", "ranking": "Ranking page", "run_id": "MLflow run"}
    notes = [scope(summary), *(f"{labels[key]}: {value}" for key, value in written.items())]
    blocks = [f"{table.title}\n{text_table(table.header, table.rows)}" for table in tables]
    return "\n\n".join([*blocks, "\n".join(notes)])
