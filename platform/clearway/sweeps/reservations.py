"""Frees the CPUs and GPUs that a killed trial's workers had reserved.

Ray Train's own cleaner asks the dashboard who has died, and a private Ray has no dashboard.
"""

import ray
from ray._private.state import actors, state
from ray.core.generated import gcs_pb2
from ray.util.placement_group import PlacementGroup, remove_placement_group


def release_orphaned() -> None:
    """Remove each of this job's placement groups that a dead actor made."""
    table = gcs_pb2.PlacementGroupTableData  # type: ignore[attr-defined]
    job = ray.get_runtime_context().get_job_id()
    # The public table leaves out who made a group.
    for row in state._connect_and_get_accessor().get_placement_group_table():
        group = table.FromString(row)
        if group.creator_job_id.hex() != job or group.state == table.REMOVED:
            continue
        if actors(group.creator_actor_id.hex()).get("State") == "DEAD":
            remove_placement_group(PlacementGroup(ray.PlacementGroupID(group.placement_group_id)))
