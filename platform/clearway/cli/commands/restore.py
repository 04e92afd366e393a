"""`clearway restore`."""

import sys
from contextlib import closing, redirect_stdout
from typing import Annotated

import typer

import clearway
from clearway.cli.output import JsonFlag, emit
from clearway.runtime import storage


def command(
    inputs: Annotated[
        list[str], typer.Argument(help="Photos, videos, folders, buckets, cameras or streams.")
    ],
    output: Annotated[
        str, typer.Option("--output", "-o", help="A folder, or for one input a file, FIFO or -.")
    ],
    model: Annotated[
        str, typer.Option(help="default, dark-channel, clahe, a weights file or a models:/ URI.")
    ] = "default",
    strength: Annotated[
        float, typer.Option(help="0 changes nothing, 1 restores fully, up to 2 exaggerates.")
    ] = 1.0,
    side_by_side: Annotated[
        bool, typer.Option("--side-by-side", help="Also save each photo beside its original.")
    ] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace outputs that exist. Never an input.")
    ] = False,
    skip_existing: Annotated[
        bool,
        typer.Option("--skip-existing", help="Keep the outputs that this model and strength made."),
    ] = False,
    cluster: Annotated[
        bool, typer.Option("--cluster", help="Spread the files over Ray. Implies --skip-existing.")
    ] = False,
    bits: Annotated[
        int | None, typer.Option(min=8, max=16, help="How many bits 16-bit PNGs and TIFFs use.")
    ] = None,
    device: Annotated[
        str | None, typer.Option(help="cpu, cuda, cuda:N or mps. CUDA if it works.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Make hazy or dark photos and video clear."""
    from clearway.workflows.restore.plan import Existing, plan_restore

    output = storage.STDOUT if output in ("/dev/stdout", "/dev/fd/1") else output
    if cluster and storage.is_pipe(output):
        raise clearway.ClearwayError(f"{output}: a cluster cannot write to a pipe")
    skip = skip_existing or (cluster and not overwrite)
    existing: Existing = "skip" if skip else "overwrite" if overwrite else "refuse"
    plan = plan_restore(inputs, output, existing, side_by_side, bits)

    from clearway.restoration.restorer import check_strength
    from clearway.workflows.restore.job import restore_files, run_plan
    from clearway.workflows.restore.receipts import Receipts, maker_of

    check_strength(strength)
    restorer = clearway.load(model, "cpu" if cluster else device)
    receipts = Receipts(plan, maker_of(restorer.network, strength, bits))
    plan.disown(receipts.by_others(plan.kept), overwrite)
    plan.remove_abandoned_writes()
    if cluster:
        from clearway.workflows.restore.cluster import restore_on_cluster

        outcomes = restore_on_cluster(restorer.network, plan.tasks, strength, device)
    else:
        outcomes = restore_files(restorer, plan.tasks, strength)
    # After Ctrl-C, no queued file is begun.
    with closing(receipts.recording(outcomes)) as recorded, closing(outcomes):
        summary = run_plan(plan, recorded)
    with redirect_stdout(sys.stderr if output == storage.STDOUT else sys.stdout):
        emit(summary.as_json(), summary.as_text(), as_json)
    if summary.failures:
        raise typer.Exit(1)
