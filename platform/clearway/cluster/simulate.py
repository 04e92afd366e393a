"""Builds a dataset with Ray Data."""

from functools import partial

import ray

from clearway.cluster.mapping import ray_map
from clearway.cluster.runtime import ray_session, require_shared
from clearway.datasets.building import Plan, build_dataset
from clearway.datasets.manifest import Manifest


def simulate(plan: Plan) -> Manifest:
    """The planned dataset. Only the shards that are missing are made."""
    if finished := plan.finished():
        return finished
    with ray_session():
        require_shared(plan.uri, plan.tasks[0].sources[0].photo)
        # Only a depth model goes to a GPU: the samples themselves must not depend on the device.
        gpus = 0.25 if plan.origin.depth.model and ray.cluster_resources().get("GPU") else 0
        return build_dataset(plan, partial(ray_map, gpus=gpus))
