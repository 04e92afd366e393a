from typing import TYPE_CHECKING, Annotated

from typer import Option

from clearway.cli import scoring_options as shared
from clearway.cli.device_option import Device
from clearway.cli.output import JsonFlag, emit, text_table
from clearway.evaluation.metrics import METRICS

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
    results: Annotated[
        list[str] | None,
        Option(metavar="NAME=DIR", help="Another tool's outputs, as one row. Repeatable."),
    ] = None,
    pairs: shared.Pairs = None,
    crop_truth: shared.CropTruth = False,
    dataset: shared.Dataset = None,
    recordings: shared.Recordings = None,
    images: shared.Images = None,
    boxes: shared.Boxes = None,
    metrics: Annotated[
        list[str] | None,
        Option(
            metavar="A,B",
            help=f"From {', '.join(METRICS)}; the first is the main one. By default, the quick "
            "ones that suit the data.",
        ),
    ] = None,
    report: Annotated[
        str | None, Option(metavar="DIR", help="Write report.html, the scores and their tables.")
    ] = None,
    pictures: Annotated[int, Option(min=0, help="How many worst cases the report shows.")] = 16,
    segmenter: Annotated[
        str | None,
        Option(metavar="NAME", help="A Hugging Face model, or its folder, to segment those cases."),
    ] = None,
    captioner: Annotated[
        str | None,
        Option(metavar="NAME", help="A Hugging Face model, or its folder, to caption those cases."),
    ] = None,
    ranking: Annotated[
        str | None, Option(metavar="DIR", help="Write a blind ranking page and its key.")
    ] = None,
    ranking_photos: Annotated[int, Option(min=1, help="How many photos people rank.")] = 16,
    detector: shared.Detector = shared.DEFAULT_DETECTOR,
    detector_size: shared.DetectorSize = None,
    classes: shared.Classes = None,
    class_map: shared.ClassMap = None,
    device: Device = None,
    log: Annotated[bool, Option(help="Log the scores to MLflow.")] = True,
    log_report: Annotated[
        bool, Option("--log-report", help="Log report.html too, with its copies of your photos.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Score models on pairs, a simulated dataset, recordings, or photos with or without boxes."""
    from clearway.workflows.evaluate import Outputs, evaluate

    evaluate(
        model or [],
        [shared.listed([steps]) for steps in chain or ()],
        shared.one_source(
            boxes, pairs=pairs, dataset=dataset, images=images, recordings=recordings
        ),
        shared.read_options(crop_truth, detector, detector_size, classes, class_map),
        shared.listed(metrics),
        Outputs(report, pictures, ranking, ranking_photos, log, log_report, segmenter, captioner),
        device,
        show=lambda summary: emit(summary, _as_text(summary), as_json),
        results=shared.named_folders(results),
    )


def _as_text(summary: "Summary") -> str:
    from clearway.evaluation.tables import glossary, level_table, scope, score_tables

    tables = score_tables(summary)
    if summary["data"]["kind"] == "dataset":
        tables.append(level_table(summary, "darkness"))
    labels = {"report": "Report", "ranking": "Ranking page", "run_id": "MLflow run"}
    notes = [
        scope(summary),
        *(f"{labels[key]}: {summary[key]}" for key in labels if key in summary),
    ]
    blocks = [f"{table.title}\n{text_table(table.header, table.rows)}" for table in tables]
    meanings = "\n".join(f"{label}: {text}" for label, text in glossary(summary).items())
    verdict = "\n  ".join([summary["verdict"]["headline"], *summary["verdict"]["details"]])
    return "\n\n".join([*blocks, meanings, verdict, "\n".join(notes)])
