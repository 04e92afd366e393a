"""The things that a training step changes: the objective's weights, their optimiser and the EMA."""

import copy
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor

from clearway.config.schema import Config
from clearway.training.graphs import GraphedStep, Step
from clearway.training.optimizers import Optimizers
from clearway.training.worker import Worker, has_bf16
from clearway_models.errors import ClearwayError
from clearway_models.networks import NETWORKS, build_network
from clearway_models.objectives import OBJECTIVES, Objective
from clearway_models.weights import Weights


def build_objective(config: Config, initial: Weights | None = None) -> Objective:
    """The same starting weights on every worker. Nothing is downloaded."""
    torch.manual_seed(config.seed)
    network = build_network(config.network.name, config.network.options)
    if config.train.crop % network.multiple:
        raise ClearwayError(f"train.crop: this network needs a multiple of {network.multiple}")
    if initial is not None:
        initial.load_into(network)
    return OBJECTIVES[config.objective](network, config.loss)


def within(state: Mapping[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {
        key.removeprefix(prefix): value for key, value in state.items() if key.startswith(prefix)
    }


class Learner:
    def __init__(
        self, config: Config, objective: Objective, worker: Worker, compiled: bool
    ) -> None:
        self.config, self.worker, self.compiled = config, worker, compiled
        self.objective = objective.to(worker.device, memory_format=worker.layout)  # type: ignore[call-overload]
        self.average = copy.deepcopy(objective.network).eval().requires_grad_(False)
        self._averaged, self._live = (
            [each for each in network.state_dict().values() if each.is_floating_point()]
            for network in (self.average, objective.network)
        )
        self._bf16 = config.train.precision == "mixed" and worker.all_agree(has_bf16(worker.device))

    def enter(self, stage: int) -> None:
        """Start a stage, with new optimisers over what learns in it."""
        learners = self.objective.stages()[stage].learners
        self.objective.enter(stage)
        self.objective.requires_grad_(False)
        for module, _ in learners:
            module.requires_grad_(True)
        self.optimizers = Optimizers(
            learners, self.config.optimizer, self.worker.device, self._bf16
        )
        imported = self.config.network.name not in NETWORKS
        self._forward: Callable[..., Any] = self.worker.synchronised(self.objective, imported)
        if self.compiled:
            self._forward = torch.compile(self._forward)
        # A user's module may wait for the host, and DDP does, which a graph cannot hold.
        graphed = self.worker.on_gpu and self.worker.size == 1 and not imported
        self._learn: Step = GraphedStep(self._descend) if graphed else self._descend

    def step(self, batch: Mapping[str, Tensor], step: int, rate: float) -> dict[str, Tensor]:
        """Learn from this worker's part of a batch. The host never waits for the device here."""
        self.optimizers.set_rate(rate)
        terms = self._learn(batch)
        self._update_average(step)
        return terms

    def _descend(self, batch: Mapping[str, Tensor]) -> dict[str, Tensor]:
        self.objective.zero_grad()
        with torch.autocast(
            self.worker.device.type, torch.bfloat16, self._bf16, cache_enabled=False
        ):
            loss, terms = self._forward(batch)
        # Workers' parts may be uneven, and DDP takes a plain mean of their gradients.
        part = len(next(iter(batch.values()))) * self.worker.size / self.config.train.batch
        (loss * part).backward()
        self.optimizers.step()
        return {name: value.detach() for name, value in {"total": loss, **terms}.items()}

    def _update_average(self, step: int) -> None:
        decay = min(self.config.train.ema, step / (step + 9))
        torch._foreach_lerp_(self._averaged, self._live, 1 - decay)

    def state(self) -> dict[str, Tensor]:
        parts = {
            "objective": self.objective.state_dict(),
            "average": self.average.state_dict(),
            "optimizer": self.optimizers.state(self.objective),
        }
        return {f"{part}/{key}": value for part in parts for key, value in parts[part].items()}

    def load_weights(self, state: Mapping[str, Tensor]) -> None:
        self.objective.load_state_dict(within(state, "objective/"))
        self.average.load_state_dict(within(state, "average/"))

    def load_optimizers(self, state: Mapping[str, Tensor]) -> None:
        self.optimizers.load(self.objective, within(state, "optimizer/"))
