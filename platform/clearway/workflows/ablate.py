"""Trains every run and seed of an experiment, then compares them."""

import json
from collections.abc import Sequence
from itertools import compress
from typing import Any

from clearway.cluster.session import ray_session
from clearway.config.experiments import Experiment
from clearway.config.recipes import changed
from clearway.config.schema import Config
from clearway.datasets.building import Plan, plan_dataset
from clearway.datasets.likeness import file_digests, found_among
from clearway.evaluation.cases import dataset_cases
from clearway.evaluation.comparison import compare, comparison_files
from clearway.restoration.loading import read_weights
from clearway.runtime import storage
from clearway.runtime.devices import choose_device
from clearway.runtime.records import digest
from clearway.training.learner import build_objective
from clearway.training.runs import DATASET, as_begun, describe, run_name, runs_named, runs_root
from clearway.workflows.inputs import check_enough
from clearway.workflows.request import DataOptions
from clearway.workflows.simulate import simulate
from clearway.workflows.train import train
from clearway_models.errors import ClearwayError, some
from clearway_models.weights import Weights


def _check_unseen(folder: str, test: Plan, training: Plan) -> None:
    # By what the pictures show: checksums differ between stores, and miss a resized copy.
    ours, theirs = (
        sorted(plan.sources("train") | plan.sources("validation")) for plan in (test, training)
    )
    found = found_among(*(file_digests([each.photo for each in side]) for side in (ours, theirs)))
    if seen := [source.name for source in compress(ours, found)]:
        raise ClearwayError(f"--test {folder}: these are training photos too: {some(seen)}")


def run_for(config: Config, fingerprint: str) -> str:
    """The name of the run that has these settings and data, from any release, or else a new one."""
    stem = config.name[:80]
    for run in runs_named(runs_root(), f"{stem}-"):
        same_data = run.settings.get(DATASET) == fingerprint
        if same_data and not run.differences(describe(as_begun(config, run), None)):
            return run.name
    return f"{stem}-{digest(config.model_dump(), fingerprint)[:8]}"


def ablate(
    experiment: Experiment,
    options: DataOptions,
    tests: Sequence[str],
    seeds: int,
    workers: int | None,
) -> dict[str, Any]:
    """Writes the table that it returns. A rerun trains only what is missing."""
    for config in experiment.configs.values():
        build_objective(config)
    plan = plan_dataset(experiment.dataset, str(options.photos), options.depth, options.dataset)
    check_enough(plan.samples("train"), plan.samples("validation"), workers or 1)
    test_plans = {photos: plan_dataset(experiment.dataset, photos, None, None) for photos in tests}
    for photos, each in test_plans.items():
        _check_unseen(photos, each, plan)

    trained: list[dict[str, Weights]] = [{} for _ in range(seeds)]
    with ray_session():
        fingerprint = simulate(plan).fingerprint
        sets = {"held-out photos": dataset_cases(plan.uri)}
        for photos, each in test_plans.items():
            simulate(each)
            sets[storage.redact(photos)] = dataset_cases(each.uri, ("train", "validation"))
        for offset, weights in enumerate(trained):
            for run, unseeded in experiment.configs.items():
                config = changed(unseeded, {"seed": unseeded.seed + offset})
                name = run_for(config, fingerprint)
                result = train(config, DataOptions(dataset=plan.uri), None, name, workers)
                weights[run] = read_weights(result["weights"])

    stem = storage.join(storage.state_root(), "experiments", run_name(None, experiment.name))
    table = compare(experiment.rows, trained, sets, choose_device(None))
    table |= {"steps": config.train.steps, "seeds": seeds, "table": f"{stem}.md"}
    storage.write_bytes(f"{stem}.json", json.dumps(table, indent=1).encode())
    for uri, content in comparison_files(stem, table).items():
        storage.write_bytes(uri, content)
    return table
