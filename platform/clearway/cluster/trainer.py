"""Runs the training loop under Ray Train, and brings its progress to the calling process."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import ray
import ray.train
import ray.train.torch
import torch
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from clearway.cluster.data import ray_map
from clearway.cluster.placement import Placement, readers
from clearway.cluster.process_group import ProcessGroup
from clearway.datasets.building import Mapper
from clearway.runtime.outages import expect_answers
from clearway.runtime.scratch import scratch_folder
from clearway.training.loop import Job, Progress, Training
from clearway.training.worker import Worker
from clearway_models.errors import ClearwayError

RESTARTS = 3
POLL_SECONDS = 0.2


@dataclass
class Mailbox:
    """An actor between the workers and the driver, which alone draws progress and uses MLflow."""

    news: list[Progress] = field(default_factory=list)
    stop: bool = False
    fault: str | None = None

    def post(self, progress: Progress) -> bool:
        self.news.append(progress)
        return self.stop

    def fail(self, message: str) -> None:
        self.fault = self.fault or message

    def collect(self, stop: bool) -> tuple[list[Progress], str | None]:
        news, self.news, self.stop = self.news, [], stop
        return news, self.fault


def start_here(kind: type[Mailbox]) -> Any:
    """On the caller's node, so that the loss of a worker's node does not take it."""
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    return ray.remote(kind).options(num_cpus=0, scheduling_strategy=here).remote()


def run_job(job: Job, order: dict[str, Any], reader: Mapper | None = None) -> None:
    """This worker's part in `job`. Its data comes through Ray Data unless there is a `reader`."""
    mailbox, context = order["mailbox"], ray.train.get_context()
    torch.set_num_threads(order["threads"])
    device = ray.train.torch.get_device() if order["gpu"] else torch.device("cpu")
    worker = Worker(device, context.get_world_rank(), context.get_world_size())

    def observer(progress: Progress) -> bool:
        return ray.get(mailbox.post.remote(progress))

    expect_answers()
    # Readers reserve no CPU, so they run even when the workers of several jobs hold them all.
    tasks, ahead = readers(context.get_local_world_size()), job.config.train.memory_gb * 2**30 / 2
    reader = reader or partial(ray_map, cpus=0, tasks=tasks, ahead_bytes=ahead)
    try:
        Training(job, worker, observer, reader).run()
    except ClearwayError as error:  # A restart would only meet it again.
        ray.get(mailbox.fail.remote(str(error)))
    except torch.OutOfMemoryError:
        message = "the GPU is out of memory; lower train.batch, train.crop or train.memory_gb"
        ray.get(mailbox.fail.remote(message))


def _work(order: dict[str, Any]) -> None:
    run_job(ray.get(order["job"]), order)


def in_background(trainer: ray.train.torch.TorchTrainer) -> Future[Any]:
    """A daemon thread, so that a fault can end the process while other workers still wait."""
    outcome: Future[Any] = Future()

    def run() -> None:
        try:
            outcome.set_result(trainer.fit())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome


def build_trainer(
    work: Callable[[dict[str, Any]], None],
    job: Job,
    placement: Placement,
    mailbox: Any,
    scratch: str,
) -> ray.train.torch.TorchTrainer:
    return ray.train.torch.TorchTrainer(
        work,
        train_loop_config={
            "job": ray.put(job),
            "mailbox": mailbox,
            "threads": placement.threads,
            "gpu": placement.gpu,
        },
        torch_config=ProcessGroup(backend="nccl" if placement.gpu else "gloo"),
        scaling_config=ray.train.ScalingConfig(
            num_workers=placement.workers,
            use_gpu=placement.gpu,
            resources_per_worker=placement.resources,
            # GPUs talk fastest within a node; a CPU worker's threads assume a share of each node.
            placement_strategy="PACK" if placement.gpu else "SPREAD",
        ),
        # The loop keeps its own checkpoints, so Ray Train stores nothing that must last or be
        # shared. Its controller, the only reader, runs on the driver's node.
        run_config=ray.train.RunConfig(
            storage_path=scratch, failure_config=ray.train.FailureConfig(max_failures=RESTARTS)
        ),
    )


def relay(outcome: Future[Any], mailbox: Any, stop: threading.Event) -> Iterator[Progress]:
    ended = threading.Event()
    outcome.add_done_callback(lambda _: ended.set())
    finished = False
    while not finished:
        finished = ended.wait(POLL_SECONDS)
        news, fault = ray.get(mailbox.collect.remote(stop.is_set()))
        yield from news
        if fault:
            raise ClearwayError(fault)
    if error := outcome.exception():
        cause = str(error).strip().splitlines()[-1]
        raise ClearwayError(
            f"training failed {RESTARTS + 1} times, last with: {cause}\n"
            "Set CLEARWAY_RAY_LOGS=1 to see the workers' logs"
        ) from error


def fit(job: Job, placement: Placement, stop: threading.Event) -> Iterator[Progress]:
    """Train until the job ends, or until `stop` is set and a checkpoint is saved."""
    mailbox = start_here(Mailbox)
    with scratch_folder() as scratch:
        outcome = in_background(build_trainer(_work, job, placement, mailbox, scratch))
        try:
            yield from relay(outcome, mailbox, stop)
        except ray.exceptions.RayError as error:
            raise ClearwayError(
                "Ray stopped during training. The last checkpoint is kept"
            ) from error
