"""A training job as a Ray Train `TorchTrainer`, whose reports come back to the caller."""

import math
import threading
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import ray
import ray.train
import torch
from ray.train.torch import TorchTrainer, get_device
from ray.util.queue import Queue
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from clearway.cluster.data import ray_map
from clearway.cluster.filesystem import ray_filesystem
from clearway.cluster.placement import Placement, readers
from clearway.cluster.process_group import ProcessGroup
from clearway.runtime import storage
from clearway.runtime.outages import expect_answers
from clearway.training.checkpoints import Record
from clearway.training.loop import Job, Progress, Training
from clearway.training.worker import Worker
from clearway_models.errors import ClearwayError

RESTARTS = 3
POLL_SECONDS = 0.5
REPORT_SECONDS = 1  # A worker waits while Ray Train holds a report, so steps share one.
# Ray's list of a run's checkpoints. It need not load in another Ray, so each attempt starts anew.
CHECKPOINT_LIST = "checkpoint_manager_snapshot.json"
ROUND, BEST_PSNR = "round", "best_psnr"

# The latest value of every metric, with `step` of `steps`, the validation ROUND and the BEST_PSNR
# so far. Since the last report: `records`, `picture`, `seconds`, and whether the workers `started`.
Report = dict[str, Any]


def progress_of(report: Report) -> Progress:
    return Progress(report["step"], report["records"], report["picture"], report["started"])


class _Reporter:
    """The loop's observer on every worker, since all must call `ray.train.report` together."""

    def __init__(self, job: Job, worker: Worker, stop: Queue) -> None:
        self.worker, self.stop = worker, stop
        self.latest: Report = {"steps": job.steps, ROUND: 0, BEST_PSNR: math.nan}
        self.records: list[Record] = []
        self.reported: float | None = None
        self.stopping = self.saved = False
        # The loop saves into the job's folder and resumes from there, so Ray uploads nothing.
        filesystem, path = ray_filesystem(job.folder)
        self.checkpoint = ray.train.Checkpoint(f"{path}/.", filesystem)

    def _note(self, record: Record) -> None:
        self.records.append(record)
        self.latest |= record
        if "validation/psnr" in record:
            self.latest[ROUND] += record["step"] > 0
            self.latest[BEST_PSNR] = max(record["validation/psnr"], self.latest[BEST_PSNR])

    def __call__(self, progress: Progress) -> bool:
        for record in progress.records:
            self._note(record)
        self.saved |= progress.saved
        now = time.monotonic()
        seconds = now - (self.reported or now)
        due = self.reported is None or seconds > REPORT_SECONDS or self.stopping
        if self.worker.all_agree(not (due or progress.picture)):
            return False
        news = {"records": self.records, "picture": progress.picture, "started": progress.started}
        # Ray rewrites its whole list for each checkpoint, so there are no more than records.
        listed = self.worker.leads and self.saved and (self.records or self.stopping)
        ray.train.report(
            self.latest | news | {"step": progress.step, "seconds": seconds},
            self.checkpoint if listed else None,
            checkpoint_upload_mode=ray.train.CheckpointUploadMode.NO_UPLOAD,
        )
        self.records, self.saved = [], self.saved and not listed
        self.reported = None if progress.started else now  # The first step also reads and compiles.
        self.stopping = self.worker.leads and not self.stop.empty()
        return self.stopping


def train_loop_per_worker(order: dict[str, Any]) -> None:
    job, context = ray.get(order["job"]), ray.train.get_context()
    torch.set_num_threads(order["threads"])
    device = get_device() if order["gpu"] else torch.device("cpu")
    worker = Worker(device, context.get_world_rank(), context.get_world_size())
    expect_answers()
    # Readers reserve no CPU, so they run even when the workers of several jobs hold them all.
    tasks, ahead = readers(context.get_local_world_size()), job.config.train.memory_gb * 2**30 / 2
    stream = partial(ray_map, cpus=0, tasks=tasks, ahead_bytes=ahead)
    try:
        Training(job, worker, _Reporter(job, worker, order["stop"]), stream).run()
    except torch.OutOfMemoryError as error:
        raise ClearwayError(
            "the GPU is out of memory; lower train.batch, train.crop or train.memory_gb"
        ) from error


class _Forward(ray.train.UserCallback):
    """Runs in Ray Train's controller. Only the caller has the console and MLflow's credentials."""

    def __init__(self, reports: Queue) -> None:
        self.reports = reports

    def after_report(self, run_context: Any, metrics: list[Report], checkpoint: Any) -> None:
        self.reports.put(metrics[0])

    def after_exception(self, run_context: Any, worker_exceptions: dict[int, Exception]) -> None:
        for error in worker_exceptions.values():
            if isinstance(error, ClearwayError):
                raise error  # This ends the run. A restart would only meet the fault again.


def _trainer(
    job: Job, name: str, placement: Placement, reports: Queue, stop: Queue
) -> TorchTrainer:
    filesystem, path = ray_filesystem(job.folder)
    return TorchTrainer(
        train_loop_per_worker,
        train_loop_config={"job": ray.put(job), "stop": stop, **placement._asdict()},
        torch_config=ProcessGroup(backend="nccl" if placement.gpu else "gloo"),
        scaling_config=ray.train.ScalingConfig(
            num_workers=placement.workers,
            use_gpu=placement.gpu,
            resources_per_worker=placement.resources,
            # GPUs talk fastest within a node; a CPU worker's threads assume a share of each node.
            placement_strategy="PACK" if placement.gpu else "SPREAD",
        ),
        run_config=ray.train.RunConfig(
            name=name,
            storage_path=path.removesuffix(name),
            storage_filesystem=filesystem,
            failure_config=ray.train.FailureConfig(max_failures=RESTARTS),
            callbacks=[_Forward(reports)],  # type: ignore[list-item]
        ),
    )


def _queue() -> Queue:
    """On the caller's node, so that the loss of a worker's node does not take it."""
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    return Queue(actor_options={"num_cpus": 0, "scheduling_strategy": here})


def _explained(error: Exception) -> ClearwayError:
    if isinstance(fault := getattr(error, "controller_failure", error), ClearwayError):
        return fault
    cause = str(error).strip().rpartition("\n")[2]
    if isinstance(error, ray.train.WorkerGroupError):
        cause = f"its workers failed {RESTARTS + 1} times, last with: {cause}"
    return ClearwayError(
        f"training stopped: {cause}\n"
        "The last checkpoint is kept. Set CLEARWAY_RAY_LOGS=1 to see Ray's logs"
    )


def fit(job: Job, name: str, placement: Placement, stop: threading.Event) -> Iterator[Report]:
    """Train until the job ends, or until `stop` is set and a checkpoint is saved.

    Ray knows the run as `name`, in which the job's folder must end.
    """
    storage.remove_all(storage.join(job.folder, CHECKPOINT_LIST))
    reports, stop_request = _queue(), _queue()
    failures: list[Exception] = []

    def run() -> None:
        try:
            _trainer(job, name, placement, reports, stop_request).fit()
        except Exception as error:
            failures.append(error)

    # In the main thread Ray Train would take Ctrl-C for itself, and abort without saving.
    (fitting := threading.Thread(target=run, daemon=True)).start()
    try:
        while fitting.is_alive() or not reports.empty():
            if stop.is_set() and stop_request.empty():
                stop_request.put(True)
            fitting.join(POLL_SECONDS)
            # A `get` that times out would show in Ray's dashboard as a failed task.
            if waiting := reports.size():
                yield from reports.get_nowait_batch(waiting)
    except ray.exceptions.RayError as error:
        failures.append(error)
    if failures:
        raise _explained(failures[0]) from failures[0]
