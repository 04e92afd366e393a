"""A training run from start to end: check, simulate, train, track and register."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from clearway.cluster.environment import cluster_address
from clearway.cluster.placement import Placement, place
from clearway.cluster.session import job_page, ray_session, require_lasting, require_shared
from clearway.cluster.trainer import fit, progress_of
from clearway.config.schema import Config
from clearway.registry.tracking import Tracker, is_tracked, start_run
from clearway.registry.versions import register
from clearway.runtime import storage
from clearway.runtime.progress import console, progress_bar
from clearway.training.checkpoints import PICTURES, Record, best_record
from clearway.training.learner import build_objective
from clearway.training.loop import PICTURE, WEIGHTS, Job
from clearway.training.runs import Run, claim, runs_root, take_up
from clearway.workflows.inputs import Inputs
from clearway.workflows.request import DataOptions, settled
from clearway.workflows.watchdog import watchdog
from clearway_models.errors import ClearwayError
from clearway_models.objectives import Objective
from clearway_models.weights import Weights

SHOWN = {"loss/total": "loss {:.4f}", "validation/psnr": "PSNR {:.2f} dB"}


@contextmanager
def stop_on_signal(event: threading.Event | None = None) -> Iterator[threading.Event]:
    """The first Ctrl-C or SIGTERM sets the event. A second interrupts at once."""
    stop = event or threading.Event()

    def handle(*_: Any) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        stop.set()
        # Not through the console, whose write this signal may have interrupted.
        os.write(2, b"\nSaving and stopping. Ctrl-C again quits at once.\n")

    before = {each: signal.signal(each, handle) for each in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)


def check_run(config: Config, initial: Weights | None, placement: Placement) -> Objective:
    if placement.workers > config.train.batch:
        raise ClearwayError(
            f"train.batch: {config.train.batch} is shared among the workers, and there are "
            f"{placement.workers}; raise it or lower --workers"
        )
    return build_objective(config, initial)


@contextmanager
def prepared(inputs: Inputs, folder: str, dashboard: bool = False) -> Iterator[None]:
    """Ray running and the photos simulated, for a run or sweep that keeps its state in `folder`."""
    # MLflow comes first: a server that refuses must say so before a long simulation.
    with watchdog(), ray_session(dashboard):
        require_shared(folder)
        require_lasting(folder)
        inputs.prepare()
        yield


class Stopped(ClearwayError):
    pass


@contextmanager
def tracked(tracker: Tracker) -> Iterator[None]:
    console.print(f"MLflow: {tracker.link()}")
    if page := job_page():
        tracker.note_job(page)
        console.print(f"Ray job: {page}")
    with tracker.running(interruptions=(Stopped, KeyboardInterrupt, SystemExit)):
        yield


def _fit(job: Job, name: str, placement: Placement, tracker: Tracker) -> tuple[int, list[Record]]:
    """Train to the end. Returns the step that it resumed from, and the whole history."""
    starts: list[int] = []
    history: list[Record] = []
    step, stop = 0, threading.Event()
    with ExitStack() as stack:
        for report in fit(job, name, placement, stop):
            step = report["step"]
            if report["started"]:
                if step or starts:
                    console.print(f"Resuming from step {step}.")
                if not starts:
                    stack.enter_context(stop_on_signal(stop))  # Until now there is nothing to save.
                    bar = stack.enter_context(progress_bar("Training", job.steps, step))
                starts.append(step)
                history = []
            history += report["records"]
            tracker.log(progress_of(report))
            bar(step, "  ".join(SHOWN[key].format(report[key]) for key in SHOWN if key in report))
    if step < job.steps:
        raise Stopped(f"stopped and saved at step {step}. To go on, rerun with --name {name}")
    return starts[0], history


def _train(run: Run, job: Job, placement: Placement) -> int:
    with tracked(tracker := Tracker(run.tracking_id)):
        resumed_from, history = _fit(job, run.name, placement, tracker)
        run.best = best_record(history) or {}
        if history[0]["step"] == 0:
            run.best |= {"validation/start_psnr": history[0]["validation/psnr"]}
        tracker.flush()
        weights = storage.read_bytes(storage.join(job.folder, WEIGHTS))
        run.model = register(job.config.name, weights, run.tracking_id)
    run.save(job.folder)
    storage.remove_all(storage.join(job.folder, PICTURES))
    return resumed_from


def train(
    config: Config,
    options: DataOptions,
    initial: Weights | None,
    name: str,
    workers: int | None,
    device: str | None = None,
) -> dict[str, Any]:
    """Train and register a model, or resume the run called `name`."""
    folder = storage.join(runs_root(), name)
    with ExitStack() as stack:
        if cluster_address():
            stack.enter_context(ray_session())
        placement = place(workers, device=device)
        check_run(config, initial, placement)
        run = stack.enter_context(claim(folder, name))
        config, initial = take_up(run, folder, config, initial)
        if run.version > 1:  # Older runs go on as they began.
            config = settled(config, options)
        inputs = Inputs(config, options, placement.workers, run.settings.get("dataset"))
        if not (run.model and inputs.ready):
            stack.enter_context(prepared(inputs, folder))
        job = Job(config, inputs.data(config), folder, initial)
        run.check({"dataset": job.data.fingerprint})

        resumed_from = job.steps
        if run.model:
            console.print(f"The run '{name}' has already finished.")
        else:
            if not is_tracked(run.tracking_id):
                run.tracking_id = start_run(name, job, {"data": inputs.uri})
                run.save(folder)
            where = f"{placement.workers} {'GPU' if placement.gpu else 'CPU'} worker"
            console.print(
                f"Run {name}: {job.steps} steps on {where}{'s' * (placement.workers > 1)}."
            )
            resumed_from = _train(run, job, placement)
    return {
        "model": run.model,
        "resumed_from": resumed_from,
        "name": name,
        "run_id": run.tracking_id,
        "steps": job.steps,
        "best_step": int(run.best.get("step", job.steps)),
        "workers": placement.workers,
        "device": "cuda" if placement.gpu else "cpu",
        "weights": storage.join(folder, WEIGHTS),
        "picture": storage.join(folder, PICTURE),
        **{
            key.removeprefix("validation/"): v
            for key, v in run.best.items()
            if "validation/" in key
        },
    }
