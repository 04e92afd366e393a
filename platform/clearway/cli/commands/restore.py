"""`clearway restore`."""

from contextlib import closing
from typing import Annotated

import typer

import clearway
from clearway.cli.output import JsonFlag, emit


def command(
    inputs: Annotated[
        list[str], typer.Argument(help="Photos, videos, folders, buckets, cameras or streams.")
    ],
    output: Annotated[
        str, typer.Option("--output", "-o", help="A file for one input, or a folder.")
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
        bool, typer.Option("--skip-existing", help="Do only what has no output yet.")
    ] = False,
    cluster: Annotated[
        bool, typer.Option("--cluster", help="Spread the files over Ray. Implies --skip-existing.")
    ] = False,
    device: Annotated[
        str | None, typer.Option(help="cpu, cuda or cuda:N. A GPU if there is one.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Make hazy or dark photos and video clear."""
    from clearway.restoration.plan import Existing, plan_restore

    if overwrite and skip_existing:
        raise clearway.ClearwayError("--overwrite and --skip-existing exclude each other")
    skip = skip_existing or cluster
    existing: Existing = "overwrite" if overwrite else "skip" if skip else "refuse"
    plan = plan_restore(inputs, output, existing, side_by_side)

    from clearway.restoration.job import restore_files, run_plan
    from clearway.restoration.restorer import check_strength

    check_strength(strength)
    if cluster:
        from clearway.cluster.restore import restore_on_cluster

        network = clearway.load(model, "cpu").network
        outcomes = restore_on_cluster(network, plan.tasks, strength, device)
    else:
        outcomes = restore_files(clearway.load(model, device), plan.tasks, strength)
    with closing(outcomes):  # After Ctrl-C, no queued file is begun.
        summary = run_plan(plan, outcomes)
    emit(summary.as_json(), summary.as_text(), as_json)
    if summary.failures:
        raise typer.Exit(1)
