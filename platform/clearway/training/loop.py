"""The one training loop."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from clearway.config.schema import Config
from clearway.datasets.building import Mapper
from clearway.runtime import storage
from clearway.runtime.memory import reuse_freed_memory
from clearway.runtime.records import seed_of
from clearway.training.checkpoints import PICTURES, Checkpoint, Record, best_record
from clearway.training.data import TrainingData
from clearway.training.feed import Feed
from clearway.training.learner import Learner, build_objective
from clearway.training.optimizers import learning_rate, stage_steps, total_steps
from clearway.training.validation import Validator
from clearway.training.worker import Worker
from clearway_models.compiling import can_compile
from clearway_models.errors import ClearwayError
from clearway_models.networks import NETWORKS
from clearway_models.weights import Weights

WEIGHTS, PICTURE = "weights.safetensors", "before-after.png"
CURVE_POINTS = 200
GPU_STEPS_UNWATCHED = 50  # Reading a loss stalls a GPU, so it runs this far ahead.


@dataclass(frozen=True)
class Job:
    config: Config
    data: TrainingData
    folder: str
    initial: Weights | None = None

    @property
    def steps(self) -> int:
        return total_steps(self.config.train, self.data.samples)


@dataclass(frozen=True)
class Progress:
    """The first of a run or a resume has `started` set, and all the records so far."""

    step: int
    records: list[Record] = field(default_factory=list)
    picture: str | None = None  # The file of a validation's before and after.
    started: bool = False
    saved: bool = False


# Hears each worker's progress. The leader's answers True to have the run saved and stopped.
Observer = Callable[[Progress], bool]


class Training:
    def __init__(self, job: Job, worker: Worker, observer: Observer, stream: Mapper = map) -> None:
        config = job.config
        if config.network.name not in NETWORKS:
            worker = replace(
                worker, layout=torch.contiguous_format
            )  # A user's module may use views.
        reuse_freed_memory()
        self.job, self.worker, self.observer = job, worker, observer
        self.checkpoint = Checkpoint.load(job.folder)
        objective = build_objective(config, job.initial)
        if not self.checkpoint.step:
            objective.load_pretrained()
            if job.initial is None:
                objective.network.load_pretrained()
        compiled = worker.on_gpu and job.steps >= config.train.compile_from
        compiled = compiled and worker.all_agree(can_compile(worker.device))
        self.learner = Learner(config, objective, worker, compiled)
        if self.checkpoint.step:
            self.learner.load_weights(self.checkpoint.learner)
        self.feed = Feed(config, job.data, worker, stream)
        if compiled:
            self.feed.prepare = torch.compile(self.feed.prepare)
        if worker.leads:
            self.validator = Validator(
                job.data.validation_pairs(config, worker.device), worker.device
            )
        self._losses: list[Tensor] = []
        self._stopping = False

    def run(self) -> bool:
        """Train from the folder's checkpoint. True if finished, False if asked to stop."""
        start = self.checkpoint.step
        picture = None
        if not start and self.job.initial and self.worker.leads:  # A fine-tune has these to beat.
            self.checkpoint.history.append(record := {"step": 0.0, "rate": 0.0})
            picture = self._validate(record)
        history = list(self.checkpoint.history)
        self._stopping = self.observer(Progress(start, history, picture, started=True))
        with self.feed.running(start) as batches:
            return self._train(start, batches)

    def _train(self, start: int, batches: Iterator[dict[str, Tensor]]) -> bool:
        config = self.job.config
        shares = [stage.share for stage in self.learner.objective.stages()]
        for stage, steps in enumerate(stage_steps(shares, self.job.steps)):
            if steps.stop <= start:
                continue
            self.learner.enter(stage)
            if start > steps.start:
                self.learner.load_optimizers(self.checkpoint.learner)
            self._clock = (max(start, steps.start), time.perf_counter())
            for step in range(max(start, steps.start), steps.stop):
                torch.manual_seed(seed_of(config.seed, step, self.worker.rank))  # For dropout.
                rate = learning_rate(config.optimizer, step, steps)
                # Crops have one shape, so it pays to time kernels. Validation has many.
                torch.backends.cudnn.benchmark = True
                terms = self.learner.step(next(batches), step, rate)
                torch.backends.cudnn.benchmark = False
                self._losses.append(torch.stack(list(terms.values())))
                if not self._after(step + 1, list(terms), rate, ends_stage=step + 1 == steps.stop):
                    return False
        if self.worker.leads:
            weights = Weights(config.network.name, config.network.options, self.checkpoint.best)
            storage.write_bytes(storage.join(self.job.folder, WEIGHTS), weights.to_bytes())
        return True

    def _after(self, done: int, names: list[str], rate: float, ends_stage: bool) -> bool:
        """Whatever falls due after `done` steps. False if the run must stop."""
        config, steps = self.job.config, self.job.steps

        def due(times: int) -> bool:
            return done * times // steps > (done - 1) * times // steps

        validating, plotting = due(config.validation.rounds), ends_stage or due(CURVE_POINTS)
        saving = ends_stage or done % config.train.checkpoint_every == 0
        watching = not self.worker.on_gpu or done % GPU_STEPS_UNWATCHED == 0
        if not (validating or plotting or saving or watching):
            return True
        losses, stopping = self._agree(done)
        stopping = stopping and done < steps
        record: Record = {}
        if plotting or validating:
            record = {f"loss/{name}": value for name, value in zip(names, losses, strict=True)}
            record |= {"step": done, "rate": rate, "samples_per_second": self._speed(done)}
            self.checkpoint.history.append(record)
            self._losses.clear()
        picture = self._validate(record) if validating and self.worker.leads else None
        if saving or stopping:
            self._save(done)
        news = Progress(done, [record] if record else [], picture, saved=saving or stopping)
        self._stopping = self.observer(news)
        return not stopping

    def _agree(self, done: int) -> tuple[list[float], bool]:
        """All workers' mean losses since the last record, and whether it was asked to stop."""
        own = torch.stack(self._losses).mean(0) / self.worker.size
        *losses, stopping = self.worker.total(
            torch.cat([own, own.new_tensor([self._stopping])])
        ).tolist()
        if not all(map(math.isfinite, losses)):
            raise self._diverged(done)
        return losses, bool(stopping)

    def _diverged(self, done: int) -> ClearwayError:
        return ClearwayError(
            f"training diverged: the loss is not finite by step {done}. Lower optimizer.rate or "
            "the loss weights. Any checkpoint from before then is kept"
        )

    def _speed(self, done: int) -> float:
        (since, then), self._clock = self._clock, (done, time.perf_counter())
        return (done - since) * self.job.config.train.batch / (self._clock[1] - then)

    def _validate(self, record: Record) -> str:
        scores, picture = self.validator(self.learner.average)
        record |= scores
        if best_record(self.checkpoint.history) is record:
            state = self.learner.average.state_dict()
            self.checkpoint.best = {key: value.to("cpu", copy=True) for key, value in state.items()}
            storage.write_bytes(storage.join(self.job.folder, PICTURE), picture)
        file = storage.join(self.job.folder, PICTURES, f"step-{int(record['step']):07d}.png")
        storage.write_bytes(file, picture)
        return file

    def _save(self, done: int) -> None:
        # The last update can spoil the weights though the loss before it was finite.
        if not torch.stack(
            [each.isfinite().all() for each in self.learner.objective.parameters()]
        ).all():
            raise self._diverged(done)
        self.worker.align(self.learner.objective)
        if self.worker.leads:
            self.checkpoint.step, self.checkpoint.learner = done, self.learner.state()
            self.checkpoint.save(self.job.folder)
