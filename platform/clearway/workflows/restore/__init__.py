"""Restores files: plans where each goes, sets aside what is done, and runs the rest."""

from collections.abc import Sequence
from contextlib import closing
from typing import TYPE_CHECKING

import clearway
from clearway.media.video.source import is_server, is_video, label
from clearway.runtime import storage
from clearway.workflows.restore.plan import Existing, Plan, Task, plan_restore

if TYPE_CHECKING:
    from clearway.workflows.restore.job import Summary


def restore(
    inputs: Sequence[str],
    output: str,
    *,
    model: str,
    strength: float,
    side_by_side: bool,
    overwrite: bool,
    skip_existing: bool,
    cluster: bool,
    bits: int | None,
    scored: bool,
    device: str | None,
) -> Summary:
    if is_server(output):
        if len(inputs) > 1 or not is_video(inputs[0]) or side_by_side or cluster:
            cause = "takes one video or camera, without --side-by-side or --cluster"
            raise clearway.ClearwayError(f"{label(output)}: {cause}")
        return _publish(inputs[0], output, model, strength, device)
    if cluster and storage.is_pipe(output):
        raise clearway.ClearwayError(f"{output}: a cluster cannot write to a pipe")
    skip = skip_existing or (cluster and not overwrite)
    existing: Existing = "skip" if skip else "overwrite" if overwrite else "refuse"
    plan = plan_restore(inputs, output, existing, side_by_side, bits, scored)

    # These import torch, for which a mistyped path should not wait.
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
        return run_plan(plan, recorded)


def _publish(source: str, address: str, model: str, strength: float, device: str | None) -> Summary:
    from clearway.workflows.restore.job import restore_files, run_plan

    plan = Plan(address, one_file=True, tasks=[Task(source, address)])
    return run_plan(plan, restore_files(clearway.load(model, device), plan.tasks, strength))
