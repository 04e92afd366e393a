"""Builds a dataset with Ray Data."""

from functools import partial

from clearway.cluster.data import ray_map
from clearway.cluster.session import cluster_resources, ray_session, require_lasting, require_shared
from clearway.datasets.building import Plan, build_dataset
from clearway.datasets.manifest import Manifest
from clearway.datasets.shards import shards_intact

TASKS_PER_CPU, MOST_SHARDS_PER_TASK = 12, 8


def intact_dataset(plan: Plan) -> Manifest | None:
    finished = plan.finished()
    return finished if finished and shards_intact(plan.uri, finished.shards) else None


def simulate(plan: Plan) -> Manifest:
    """The planned dataset. Only the shards that are missing or damaged are made."""
    if finished := intact_dataset(plan):
        return finished
    first = plan.tasks[0].sources[0]
    with ray_session():
        require_lasting(plan.uri)
        require_shared(plan.uri, first.photo, *filter(None, [first.depth]))
        resources = cluster_resources()
        # Only a depth model goes to a GPU: the samples themselves must not depend on the device.
        gpus = 0.25 if plan.origin.depth.model and resources.get("GPU") else 0
        # A core idles between tasks, so a long job hands out several shards at once.
        share = len(plan.tasks) // (TASKS_PER_CPU * max(1, int(resources.get("CPU", 1))))
        per_task = min(max(1, share), MOST_SHARDS_PER_TASK)
        return build_dataset(plan, partial(ray_map, gpus=gpus, per_task=per_task))
