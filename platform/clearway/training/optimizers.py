"""A run's length, stages and learning rate, and the optimisers of each stage."""

import math
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor, nn

from clearway.config.schema import Optimizer, Train
from clearway.training.muon import Muon, suits_muon


class Optimizers:
    def __init__(
        self,
        learners: Sequence[tuple[nn.Module, float]],
        settings: Optimizer,
        device: torch.device,
        bf16: bool,
    ) -> None:
        self.clip = settings.clip
        self.parameters = [each for module, _ in learners for each in module.parameters()]
        # Rates are tensors, so that a CUDA graph of the step sees them change.
        self.rates = {multiple: torch.zeros((), device=device) for _, multiple in learners}
        groups: dict[tuple[bool, bool, float], dict[str, Any]] = {}
        for module, multiple in learners:
            for parameter in module.parameters():
                decays, muon = parameter.ndim > 1, settings.kind == "muon" and suits_muon(parameter)
                decay = settings.weight_decay if decays else 0.0
                empty = {"params": [], "lr": self.rates[multiple], "weight_decay": decay}
                groups.setdefault((muon, decays, multiple), empty)["params"].append(parameter)

        self.members: list[torch.optim.Optimizer] = []
        if chosen := [group for (muon, *_), group in groups.items() if muon]:
            self.members.append(Muon(chosen, torch.bfloat16 if bf16 else torch.float32))
        if chosen := [group for (muon, *_), group in groups.items() if not muon]:
            on_gpu = device.type == "cuda"
            adam = torch.optim.AdamW(chosen, betas=settings.betas, fused=True, capturable=on_gpu)
            self.members.append(adam)

    def set_rate(self, rate: float) -> None:
        for multiple, tensor in self.rates.items():
            tensor.fill_(rate * multiple)

    def step(self) -> None:
        if self.clip:
            torch.nn.utils.clip_grad_norm_(self.parameters, self.clip, foreach=True)
        for member in self.members:
            member.step()

    def state(self, owner: nn.Module) -> dict[str, Tensor]:
        """Each moment under `PARAMETER/MOMENT`, by the parameter's name in `owner`."""
        names: dict[Tensor, str] = {each: name for name, each in owner.named_parameters()}
        return {
            f"{names[parameter]}/{moment}": value
            for member in self.members
            for parameter, moments in member.state.items()
            for moment, value in moments.items()
        }

    def load(self, owner: nn.Module, state: Mapping[str, Tensor]) -> None:
        member_of = {
            parameter: member
            for member in self.members
            for group in member.param_groups
            for parameter in group["params"]
        }
        for key, value in state.items():
            name, moment = key.rsplit("/", 1)
            parameter = owner.get_parameter(name)
            # Fused Adam walks a parameter and its moments in memory order, so they must agree.
            place = parameter.new_empty(()) if moment == "step" else torch.empty_like(parameter)
            member_of[parameter].state[parameter][moment] = place.copy_(value)


def total_steps(train: Train, samples: int) -> int:
    return train.steps or math.ceil(train.epochs * samples / train.batch)


def stage_steps(shares: Sequence[float], steps: int) -> list[range]:
    ends = [min(steps, math.ceil(steps * share)) for share in accumulate(shares)]
    return [range(start, end) for start, end in zip([0, *ends], [*ends[:-1], steps], strict=False)]


def learning_rate(settings: Optimizer, step: int, stage: range) -> float:
    done, length = step - stage.start, len(stage)
    rate = settings.rate * min(1.0, (done + 1) / max(1.0, settings.warmup * length))
    if settings.schedule == "cosine":
        return rate * (1 + math.cos(math.pi * done / length)) / 2
    if settings.schedule == "halving":
        return rate * 0.5 ** math.floor(done / (settings.halve_every * length) + 1e-9)
    return rate
