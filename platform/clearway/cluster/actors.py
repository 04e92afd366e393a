"""Long-lived objects, one for each node. When a node dies, Ray starts its object on another."""

from typing import Any

import ray

from clearway_models.errors import ClearwayError

# Little is reserved, so that a survivor always has room. Nodes without CPUs are left out.
SHARE = 0.05
CONCURRENT_CALLS = 8


class Unavailable(ClearwayError):
    """The actor is starting, has died or is too slow."""


def nodes_for(device: str | None) -> tuple[int, bool]:
    """How many nodes can take work, and whether those are the nodes with GPUs."""
    alive = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    with_gpus = 0 if device == "cpu" else sum("GPU" in each for each in alive)
    if device not in (None, "cpu") and not (device == "cuda" and with_gpus):
        raise ClearwayError(f"the cluster has no device '{device}'; leave --device out")
    return with_gpus or max(1, sum("CPU" in each for each in alive)), bool(with_gpus)


def node_id() -> str:
    return ray.get_runtime_context().get_node_id()


class Actor:
    def __init__(self, kind: type, *arguments: Any, gpu: bool = False) -> None:
        remote: Any = ray.remote(kind)
        self._handle = remote.options(
            num_cpus=SHARE,
            num_gpus=SHARE * gpu,
            max_restarts=-1,
            max_concurrency=CONCURRENT_CALLS,
            scheduling_strategy="SPREAD",
        ).remote(*arguments)

    def call(self, method: str, *arguments: Any, timeout: float | None = None) -> Any:
        """Without `timeout`, this waits for an actor that is starting or moving."""
        try:
            return ray.get(getattr(self._handle, method).remote(*arguments), timeout=timeout)
        except ray.exceptions.RayTaskError as error:
            raise Unavailable(str(error.cause)) from None
        except ray.exceptions.RayError as error:
            raise Unavailable(f"its node does not answer ({type(error).__name__})") from None
