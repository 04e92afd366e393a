from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from clearway.cli import scoring_options as shared
from clearway.cli.device_option import Device
from clearway.cli.output import JsonFlag, emit, gate_lines
from clearway.evaluation.metrics import tolerances
from clearway.runtime.timing import Size
from clearway_models.errors import ClearwayError

if TYPE_CHECKING:
    from clearway.workflows.promote import Decision


def command(
    candidate: Annotated[
        str, Argument(help="models:/NAME/VERSION, models:/NAME@ALIAS, or default as shipped.")
    ],
    name: Annotated[
        str | None, Option(help="The registered model that the shipped one is to be champion of.")
    ] = None,
    pairs: shared.Pairs = None,
    crop_truth: shared.CropTruth = False,
    dataset: shared.Dataset = None,
    recordings: shared.Recordings = None,
    images: shared.Images = None,
    boxes: shared.Boxes = None,
    metric: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help=f"The main metric: {', '.join(tolerances())}. By default, the first that suits.",
        ),
    ] = None,
    min_gain: Annotated[float, Option(help="The gain on the main metric must exceed this.")] = 0.0,
    significant: Annotated[
        bool, Option("--significant", help="So must its whole 95% interval, in place of zero.")
    ] = False,
    also_pairs: Annotated[
        list[str] | None, Option(metavar="DIR", help="More pairs, which must not regress.")
    ] = None,
    also_dataset: Annotated[
        list[str] | None, Option(metavar="URI", help="A dataset which must not regress.")
    ] = None,
    also_images: Annotated[
        list[str] | None, Option(metavar="DIR", help="Photos on which mAP50 must not regress.")
    ] = None,
    also_boxes: Annotated[
        list[str] | None, Option(metavar="DIR", help="The labels of each --also-images.")
    ] = None,
    clear: Annotated[
        str | None,
        Option(metavar="DIR", help="Clear photos to leave unharmed. By default, the ground truth."),
    ] = None,
    tolerance: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=LOSS",
            help=f"The loss allowed on {', '.join(tolerances())}, clear or clear_worst.",
        ),
    ] = None,
    max_latency_ms: Annotated[float | None, Option(help="The budget for one frame.")] = None,
    latency_size: Annotated[str, Option(metavar="WxH", help="That frame's size.")] = "1920x1080",
    force: Annotated[
        bool, Option("--force", help="Promote even if gates fail, and record that.")
    ] = False,
    reason: Annotated[str, Option(metavar="TEXT", help="A note to keep with the decision.")] = "",
    detector: shared.Detector = shared.DEFAULT_DETECTOR,
    detector_size: shared.DetectorSize = None,
    classes: shared.Classes = None,
    class_map: shared.ClassMap = None,
    device: Device = None,
    as_json: JsonFlag = False,
) -> None:
    """Make a version the champion if it passes the gates against the model in use."""
    from clearway.evaluation.cases import Source
    from clearway.evaluation.gates import Rules
    from clearway.workflows.promote import GateData, promote

    size = Size.parse(latency_size, "--latency-size", max_side=9999)
    rules = Rules(metric, min_gain, significant, _tolerances(tolerance), max_latency_ms, size)
    if len(also_images or ()) != len(also_boxes or ()):
        raise ClearwayError("each --also-images needs its own --also-boxes")
    labelled = zip(also_images or (), also_boxes or (), strict=True)
    others = [
        *(Source("pairs", uri) for uri in also_pairs or ()),
        *(Source("dataset", uri) for uri in also_dataset or ()),
        *(Source("images", photos, labels) for photos, labels in labelled),
    ]
    main = shared.one_source(
        boxes, pairs=pairs, dataset=dataset, images=images, recordings=recordings
    )
    reading = shared.read_options(crop_truth, detector, detector_size, classes, class_map)
    data = GateData(main, others, clear, reading)
    decision = promote(candidate, name, data, rules, device, force, reason)
    emit(decision, _as_text(decision), as_json)
    if decision["outcome"] == "refused":
        failed = [f"{g['name']}: {g['finding']}" for g in decision["gates"] if not g["passed"]]
        raise ClearwayError("\n  ".join([f"{decision['candidate']} was refused", *failed]))


def _tolerances(values: list[str] | None) -> dict[str, float]:
    try:
        return {k: float(v) for k, v in shared.assignments("--tolerance", values).items()}
    except ValueError as error:
        raise ClearwayError(f"--tolerance: {error}") from error


def _as_text(decision: "Decision") -> str:
    outcome = (
        f"{decision['outcome'].capitalize()}. The champion is {decision['champion'] or 'unset'}."
    )
    return "\n".join([*gate_lines(decision["gates"]), outcome])
