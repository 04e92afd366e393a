"""Registers a sweep's winner, writes its recipe, and sums the sweep up."""

from collections import Counter
from typing import Any

from clearway.config.recipes import as_recipe
from clearway.registry.sweeps import SweepRun
from clearway.runtime import storage
from clearway.sweeps.space import Space
from clearway.sweeps.trials import BASELINE, Trial, winner
from clearway.training.loop import WEIGHTS
from clearway_models.errors import ClearwayError

RECIPE = "best.yaml"


def conclude(folder: str, space: Space, trials: list[Trial], run: SweepRun) -> dict[str, Any]:
    best = winner(trials)
    if best is None:
        failed = next(trial for trial in trials if trial.fault)
        raise ClearwayError(
            f"none of {len(trials)} trials ran to the end. Trial {failed.number}: {failed.fault}\n"
            "Failed trials count, so start again with another --name or other settings"
        )
    recipe, recipe_uri = as_recipe(space.config_at(best.point)), storage.join(folder, RECIPE)
    storage.write_bytes(recipe_uri, recipe.encode())
    weights = storage.read_bytes(storage.join(best.folder(folder), WEIGHTS))
    own = trials[BASELINE].score if trials[BASELINE].state == "complete" else None
    gain = None if own is None or best.score is None else best.score - own
    scores = {"psnr": best.score, "baseline_psnr": own, "gain": gain}
    states = Counter(trial.state for trial in trials)
    return {
        "trials": len(trials),
        "model": run.crown(best.number, space.base.name, weights, recipe, scores),
        "recipe": recipe_uri,
        "best_trial": best.number,
        **scores,
        "settings": best.point,
        **{state: states[state] for state in ("complete", "pruned", "failed")},
        "training_seconds": sum(trial.training_seconds for trial in trials),
        "run_id": run.run_id,
        "folder": folder,
    }
