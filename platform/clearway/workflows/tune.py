"""A sweep from start to end: check, simulate, run the trials and register the winner."""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

from clearway.cluster.environment import cluster_address
from clearway.cluster.placement import place
from clearway.cluster.session import ray_session
from clearway.config.recipes import changed
from clearway.config.schema import Config
from clearway.registry.sweeps import SweepRun, start_sweep
from clearway.registry.tracking import is_tracked
from clearway.runtime import storage
from clearway.runtime.progress import console, progress_bar
from clearway.runtime.records import digest
from clearway.sweeps.ledger import Ledger, drop_checkpoint
from clearway.sweeps.outcome import conclude
from clearway.sweeps.pruning import first_rung
from clearway.sweeps.space import Space, search_space
from clearway.sweeps.trials import Trial, read_trials, sweeps_root
from clearway.sweeps.tuning import run_trials
from clearway.training.loop import Job
from clearway.training.runs import DATASET, Run, as_begun, claim, describe, run_name, runs_named
from clearway.workflows.inputs import Inputs
from clearway.workflows.request import DataOptions, settled
from clearway.workflows.train import Stopped, check_run, prepared, stop_on_signal
from clearway_models.weights import Weights


def sweep_space(config: Config, data: DataOptions, warm: bool, parts: tuple[str, ...]) -> Space:
    """`warm` is for trials that start from given weights."""
    changes: dict[str, Any] = {}
    fixed = {"network": "--from decides the network"} if warm else {}
    if config.train.steps:
        fixed["train.epochs"] = "train.steps decides a trial's length"
    if data.photos is None and data.dataset is None:
        fixed["synthesis"] = "nothing is simulated when training on pairs"
    else:
        changes["train.fresh"] = True
        if data.pairs is None and config.validation.synthesis is None:
            # Spelt out, so that the winner's recipe is validated as its trial was.
            changes["validation.synthesis"] = config.synthesis.model_dump(mode="json")
    base = changed(config, changes)
    return search_space(base, parts, fixed)


def sweep_settings(
    record: Run, config: Config, data: DataOptions, initial: Weights | None, parts: tuple[str, ...]
) -> tuple[Space, dict[str, Any]]:
    """What a command means for the sweep of `record`, and the settings that tell it from others."""
    space = sweep_space(as_begun(config, record), data, initial is not None, parts)
    searched = {key: str(dimension) for key, dimension in space.dimensions.items()}
    return space, describe(space.base, initial) | {"search": searched}


def own_name(
    config: Config, data: DataOptions, initial: Weights | None, parts: tuple[str, ...]
) -> str:
    """The name of the sweep that this command began, in any release, or else a new one."""
    stem, places = config.name[:70], [each and storage.absolute(each) for each in data.places]

    def derived(settings: dict[str, Any]) -> str:
        known_at_first = {key: value for key, value in settings.items() if key != DATASET}
        return f"{stem}-{digest(known_at_first, places)[:8]}"

    def meant(record: Run) -> dict[str, Any]:
        return sweep_settings(record, config, data, initial, parts)[1]

    for record in runs_named(sweeps_root(), f"{stem}-"):
        if record.name == derived(record.settings) and not record.differences(meant(record)):
            return record.name
    return derived(meant(Run(name=stem)))


@dataclass(frozen=True)
class SweepOptions:
    trials: int
    name: str | None = None
    parts: tuple[str, ...] = ()  # Of the default space.
    workers: int = 1
    parallel: int | None = None
    prune: bool = True


def _unfinished(trials: list[Trial], budget: int) -> int:
    return max(0, budget - len(trials)) + sum(trial.state == "running" for trial in trials)


def _announce(name: str, job: Job, space: Space, left: int, parallel: int) -> None:
    console.print(f"Sweep {name}: {left} trials of {job.steps} steps, {parallel} at a time, over")
    for key, dimension in space.dimensions.items():
        console.print(f"  {key}: {dimension}")
    held, limit = sum(chunk.rows for chunk in job.data.validation), job.config.validation.limit
    cut = f" of {held} (see validation.limit)" if held > limit else ""
    console.print(f"Every trial is scored by PSNR on the same {min(held, limit)} pairs{cut}.")


def tune(
    config: Config, data: DataOptions, initial: Weights | None, options: SweepOptions
) -> dict[str, Any]:
    """Run, resume or extend a sweep."""
    request = config, data, initial, options.parts
    name = run_name(own_name(*request) if options.name is None else options.name, config.name)
    folder = storage.join(sweeps_root(), name)
    with ExitStack() as stack:
        if cluster_address():
            stack.enter_context(ray_session())
        record = stack.enter_context(claim(folder, name))
        space, settings = sweep_settings(record, *request)
        record.check(settings)
        if record.version > 1:  # Older sweeps go on as they began.
            space = replace(space, base=settled(space.base, data))
        config = space.base
        trials = read_trials(folder)
        left = _unfinished(trials, options.trials)
        parallel = max(1, min(left, options.parallel or place(None).workers // options.workers))
        placement = place(options.workers, parallel)
        shares = [stage.share for stage in check_run(config, initial, placement).stages()]
        rounds = config.validation.rounds
        first_judged = first_rung(rounds, shares) if options.prune else rounds
        inputs = Inputs(config, data, placement.workers, record.settings.get("dataset"))
        if left or not inputs.ready:
            stack.enter_context(prepared(inputs, folder))
        job = Job(config, inputs.data(config), folder, initial)
        record.check({"dataset": job.data.fingerprint})
        if not is_tracked(record.tracking_id):
            record.tracking_id = start_sweep(name, job, settings["search"], inputs.uri)
            record.save(folder)

        run = SweepRun(record.tracking_id, name, inputs.uri)
        with run.running(interruptions=(Stopped, KeyboardInterrupt, SystemExit)):
            if left:
                _announce(name, job, space, left, parallel)
                total = max(len(trials), options.trials)
                with progress_bar("Trials", total, total - left) as bar, stop_on_signal() as stop:
                    ledger = Ledger(job, space, trials, options.trials, run, bar)
                    run_trials(ledger, placement, parallel, first_judged, stop)
            if left := _unfinished(trials, options.trials):
                raise Stopped(
                    f"stopped and saved '{name}' with {left} trials to go. To go on, rerun"
                )
            for trial in trials:
                drop_checkpoint(trial, folder)  # A pruned trial saves one after it is closed.
            return {**conclude(folder, space, trials, run), "name": name}
