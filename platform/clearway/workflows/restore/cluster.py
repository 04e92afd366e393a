"""Spreads a restore job over a Ray cluster. Each actor runs the same code as a local job."""

from collections.abc import Iterable, Sequence
from functools import partial

from clearway.cluster.data import map_on_actors
from clearway.cluster.session import ray_session, require_shared
from clearway.restoration.restorer import Restorer
from clearway.runtime import storage
from clearway.workflows.restore.job import Outcome, Outcomes, restore_files
from clearway.workflows.restore.plan import Task
from clearway_models.errors import ClearwayError
from clearway_models.networks.base import Network


class RestoreActor:
    def __init__(self, network: Network, strength: float, device: str | None) -> None:
        self.restorer, self.strength = Restorer(network, device), strength

    def __call__(self, rows: list[list]) -> Iterable[Outcome]:
        return restore_files(self.restorer, [Task(*row) for row in rows], self.strength)


def restore_on_cluster(
    network: Network, tasks: Sequence[Task], strength: float, device: str | None
) -> Outcomes:
    """The network travels with the job, so the nodes need only reach the inputs and the output."""
    if device not in (None, "cpu", "cuda"):
        raise ClearwayError(f"on a cluster the device must be cpu or cuda, not '{device}'")
    if not tasks:
        return
    rows = [
        [storage.absolute(part) if isinstance(part, str) else part for part in task]
        for task in tasks
    ]
    with ray_session():
        require_shared(*(name for task in tasks for name in (task.source, task.destination)))
        for outcome in map_on_actors(partial(RestoreActor, network, strength), rows, device):
            yield Outcome(*outcome)
