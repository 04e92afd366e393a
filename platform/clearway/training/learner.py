"""The things that a training step changes: the objective's weights, their optimiser and the EMA."""

import copy
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor

from clearway.config.schema import Config
from clearway.training.team import Team
from clearway_models.errors import ClearwayError
from clearway_models.networks import build_network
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
    def __init__(self, config: Config, objective: Objective, team: Team, compiled: bool) -> None:
        self.config, self.team, self.compiled = config, team, compiled
        self.objective = objective.to(team.device, memory_format=team.layout)  # type: ignore[call-overload]
        self.average = copy.deepcopy(objective.network).eval().requires_grad_(False)
        self._averaged = list(self.average.state_dict().values())
        self._live = list(objective.network.state_dict().values())
        mixed = config.train.precision == "mixed"
        # bf16 has fp32's range, so it needs no loss scaling and does not overflow late in a run.
        self._bf16 = (
            mixed and team.on_gpu and torch.cuda.is_bf16_supported(including_emulation=False)
        )

    def enter(self, stage: int) -> None:
        """Start a stage, with a new optimiser over what learns in it."""
        settings, learners = self.config.optimizer, self.objective.stages()[stage].learners
        self.objective.enter(stage)
        self.objective.requires_grad_(False)
        groups: list[dict[str, Any]] = []
        for module, multiple in learners:
            module.requires_grad_(True)
            for decays in (True, False):
                chosen = [each for each in module.parameters() if (each.ndim > 1) == decays]
                decay = settings.weight_decay if decays else 0.0
                groups.append({"params": chosen, "multiple": multiple, "weight_decay": decay})
        self.parameters = [each for group in groups for each in group["params"]]
        self.optimizer = torch.optim.AdamW(groups, betas=settings.betas, fused=True)
        self._forward: Callable[..., Any] = self.team.synchronised(self.objective)
        if self.compiled:
            graphs = "reduce-overhead" if self.team.size == 1 else None
            self._forward = torch.compile(self._forward, mode=graphs)

    def step(self, batch: Mapping[str, Tensor], step: int, rate: float) -> dict[str, Tensor]:
        """Learn from this worker's part of a batch. The host never waits for the device here."""
        for group in self.optimizer.param_groups:
            group["lr"] = rate * group["multiple"]
        self.optimizer.zero_grad()
        torch.compiler.cudagraph_mark_step_begin()
        with torch.autocast(self.team.device.type, torch.bfloat16, self._bf16):
            loss, terms = self._forward(batch)
        # Workers' parts may be uneven, and DDP takes a plain mean of their gradients.
        part = len(next(iter(batch.values()))) * self.team.size / self.config.train.batch
        (loss if part == 1 else loss * part).backward()
        if self.config.optimizer.clip:
            torch.nn.utils.clip_grad_norm_(
                self.parameters, self.config.optimizer.clip, foreach=True
            )
        self.optimizer.step()
        self._update_average(step)
        return {name: value.detach() for name, value in {"total": loss, **terms}.items()}

    def _update_average(self, step: int) -> None:
        decay = min(self.config.train.ema, step / (step + 9))
        averaged, live = (
            [each for each in tensors if each.is_floating_point()]
            for tensors in (self._averaged, self._live)
        )
        torch._foreach_lerp_(averaged, live, 1 - decay)

    def state(self) -> dict[str, Tensor]:
        parts = {"objective": self.objective.state_dict(), "average": self.average.state_dict()}
        for index, moments in self.optimizer.state_dict()["state"].items():
            parts[f"optimizer/{index}"] = moments
        return {f"{part}/{key}": value for part in parts for key, value in parts[part].items()}

    def load_weights(self, state: Mapping[str, Tensor]) -> None:
        self.objective.load_state_dict(within(state, "objective/"))
        self.average.load_state_dict(within(state, "average/"))

    def load_optimizer(self, state: Mapping[str, Tensor]) -> None:
        moments: dict[int, dict[str, Tensor]] = {}
        for key, value in within(state, "optimizer/").items():
            index, name = key.split("/")
            parameter = self.parameters[int(index)]
            # The fused optimiser walks a parameter and its moments in memory order.
            laid_out = value if name == "step" else torch.empty_like(parameter).copy_(value)
            moments.setdefault(int(index), {})[name] = laid_out
        self.optimizer.load_state_dict({**self.optimizer.state_dict(), "state": moments})
