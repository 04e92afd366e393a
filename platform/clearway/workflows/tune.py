"""A sweep from start to end: check, simulate, run the trials and register the winner."""

from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

from clearway.cluster.environment import cluster_address
from clearway.cluster.placement import place
from clearway.cluster.session import ray_session
from clearway.config.recipes import as_recipe, changed
from clearway.config.schema import Config
from clearway.registry.sweeps import SweepRun, start_sweep
from clearway.registry.tracking import is_tracked
from clearway.runtime import storage
from clearway.runtime.progress import console, progress_bar
from clearway.runtime.records import digest
from clearway.sweeps.dashboard import optuna_server
from clearway.sweeps.recorder import Recorder
from clearway.sweeps.space import Space, search_space
from clearway.sweeps.trials import (
    BASELINE,
    BEST_RECIPE,
    Trial,
    read_trials,
    sweeps_root,
    trial_folder,
    unfinished,
    winner,
)
from clearway.sweeps.tuner import Pruner, first_rung, run_trials
from clearway.training.loop import WEIGHTS, Job
from clearway.training.runs import DATASET, Run, as_begun, claim, describe, run_name, runs_named
from clearway.workflows.inputs import Inputs
from clearway.workflows.request import DataOptions, settled
from clearway.workflows.train import Stopped, check_run, prepared, stop_on_signal, tracked
from clearway_models.errors import ClearwayError
from clearway_models.weights import Weights

LIVE_VIEW = """\
Live view: {}/dashboard/studies/0
  From another machine, or afterwards, run `clearway ui` with the same CLEARWAY_STORAGE."""


def sweep_space(config: Config, data: DataOptions, warm: bool, parts: tuple[str, ...]) -> Space:
    """`warm` is for trials that start from given weights."""
    changes: dict[str, Any] = {}
    fixed = {"network": "--from decides the network"} if warm else {}
    if config.train.steps:
        fixed["train.epochs"] = "train.steps decides a trial's length"
    if data.pairs_alone:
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
        left = unfinished(trials, options.trials)
        parallel = max(1, min(left, options.parallel or place(None).workers // options.workers))
        placement = place(options.workers, parallel)
        shares = [stage.share for stage in check_run(config, initial, placement).stages()]
        rounds = config.validation.rounds
        pruner = Pruner(rounds, first_rung(rounds, shares), trials) if options.prune else None
        inputs = Inputs(config, data, placement.workers, record.settings.get("dataset"))
        if left:
            address = stack.enter_context(optuna_server("127.0.0.1", 0, name))
            console.print(LIVE_VIEW.format(address))
        if left or not inputs.ready:
            # Ray Train frees the workers' places after a killed trial only through a dashboard.
            stack.enter_context(prepared(inputs, folder, dashboard=True))
        job = Job(config, inputs.data(config), folder, initial)
        record.check({"dataset": job.data.fingerprint})
        if not is_tracked(record.tracking_id):
            record.tracking_id = start_sweep(name, job, settings["search"], inputs.uri)
            record.save(folder)

        with tracked(run := SweepRun(record.tracking_id, name, inputs.uri)):
            if left:
                _announce(name, job, space, left, parallel)
                total = max(len(trials), options.trials)
                with progress_bar("Trials", total, total - left) as bar, stop_on_signal() as stop:
                    recorder = Recorder(job, space, trials, options.trials, run, bar)
                    run_trials(recorder, placement, parallel, pruner, stop)
            if left := unfinished(trials, options.trials):
                raise Stopped(
                    f"stopped and saved '{name}' with {left} trials to go. To go on, rerun"
                )
            return _register_winner(folder, space, trials, run) | {"name": name}


def _register_winner(
    folder: str, space: Space, trials: list[Trial], run: SweepRun
) -> dict[str, Any]:
    for trial in trials:
        if trial.state == "pruned":  # Its workers save once more, after it is closed.
            trial.tidy(folder)
    best = winner(trials)
    if best is None:
        failed = next(trial for trial in trials if trial.fault)
        raise ClearwayError(
            f"none of {len(trials)} trials ran to the end. Trial {failed.number}: {failed.fault}\n"
            "Failed trials count, so start again with another --name or other settings"
        )
    recipe, recipe_uri = as_recipe(space.config_at(best.point)), storage.join(folder, BEST_RECIPE)
    storage.write_bytes(recipe_uri, recipe.encode())
    weights = storage.read_bytes(storage.join(trial_folder(folder, best.number), WEIGHTS))
    own = trials[BASELINE].score if trials[BASELINE].state == "complete" else None
    gain = None if own is None or best.score is None else best.score - own
    scores = {"psnr": best.score, "baseline_psnr": own, "gain": gain}
    states = Counter(trial.state for trial in trials)
    return {
        "trials": len(trials),
        "model": run.register_winner(best.number, space.base.name, weights, recipe, scores),
        "recipe": recipe_uri,
        "best_trial": best.number,
        **scores,
        "settings": best.point,
        **{state: states[state] for state in ("complete", "pruned", "failed")},
        "training_seconds": sum(trial.training_seconds for trial in trials),
        "run_id": run.run_id,
        "folder": folder,
    }
