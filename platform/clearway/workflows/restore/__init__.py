"""Restores files: plans where each goes, sets aside what is done, and runs the rest."""

from collections.abc import Sequence
from contextlib import closing
from typing import TYPE_CHECKING

import clearway
from clearway.runtime import storage
from clearway.workflows.restore.plan import Existing, plan_restore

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
    device: str | None,
) -> "Summary":
    if cluster and storage.is_pipe(output):
        raise clearway.ClearwayError(f"{output}: a cluster cannot write to a pipe")
    skip = skip_existing or (cluster and not overwrite)
    existing: Existing = "skip" if skip else "overwrite" if overwrite else "refuse"
    plan = plan_restore(inputs, output, existing, side_by_side, bits)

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
