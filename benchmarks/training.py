"""One training step with every loss, on a batch that is already on the device."""

from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

from clearway.runtime.timing import median_ms
from clearway.workflows.bench.measure import Row, Settings, isolated, peak_mb

PLAIN, OURS, COMPILED = "plain eager fp32", "as trained", "compiled"


def _plain_step(objective: Any, batch: Any, stage: int) -> Callable[[], object]:
    """The loop that a paper's code usually has, on the same network and losses."""
    import torch

    objective.enter(stage)
    optimizer = torch.optim.Adam([each for each in objective.parameters() if each.requires_grad])

    def step() -> float:
        optimizer.zero_grad()
        loss, _ = objective(batch)
        loss.backward()
        optimizer.step()
        return loss.item()

    return step


def time_step(recipe: str, how: str, settings: Settings) -> Row:
    import torch

    from clearway.config.recipes import load_config
    from clearway.runtime.memory import reuse_freed_memory
    from clearway.training.graphs import WARM_UP
    from clearway.training.learner import Learner, build_objective
    from clearway.training.worker import Worker

    config, worker = load_config(recipe), Worker(torch.device(settings.device))
    objective = build_objective(config).to(worker.device)  # Weights do not change the speed.
    last_stage, train = len(objective.stages()) - 1, config.train
    shape = (train.batch, 3, train.crop, train.crop)
    batch = {role: torch.rand(shape, device=worker.device) for role in objective.IMAGES}
    torch.backends.cudnn.benchmark = True
    if how == PLAIN:
        step = _plain_step(objective, batch, last_stage)
    else:
        reuse_freed_memory()
        learner, steps = Learner(config, objective, worker, how == COMPILED), count()
        learner.enter(last_stage)
        batch = {role: each.contiguous(memory_format=worker.layout) for role, each in batch.items()}

        def step() -> object:
            return learner.step(batch, next(steps), 1e-5)

    timing = median_ms(step, settings.seconds, settings.device, WARM_UP + 2 if worker.on_gpu else 1)
    case = f"{train.batch}x{train.crop}x{train.crop}"
    return Row(f"{recipe} {how}", case, *timing, peak_mb(settings.device))


def rows(settings: Settings) -> Iterator[Row]:
    for recipe in settings.models:
        yield (plain := isolated(time_step, recipe, PLAIN, settings))
        for how in (OURS, COMPILED) if settings.compile else (OURS,):
            row = isolated(time_step, recipe, how, settings)
            row.notes["speed-up over plain"] = plain.milliseconds / row.milliseconds
            yield row
