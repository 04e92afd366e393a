"""A search for the least of a cheap function, with Ray Tune and Optuna. Nothing is trained."""

from collections.abc import Callable, Mapping

from optuna.samplers import TPESampler
from ray import tune
from ray.tune.search.optuna import OptunaSearch

from clearway.sweeps.tuner import quiet_tune

Point = dict[str, float]


def minimise(
    function: Callable[[Point], float],
    space: Mapping[str, tuple[float, float]],
    trials: int,
    seed: int,
) -> tuple[Point, float]:
    """The best point between the ends of `space`, which are positive, and its value."""

    def trial(point: Point, measure: Callable[[Point], float]) -> dict[str, float]:
        return {"value": measure(point)}

    sampler = TPESampler(n_startup_trials=min(10, trials), seed=seed, multivariate=True)
    with quiet_tune() as scratch:
        results = tune.Tuner(
            tune.with_parameters(trial, measure=function),
            param_space={key: tune.loguniform(*ends) for key, ends in space.items()},
            tune_config=tune.TuneConfig(
                metric="value",
                mode="min",
                search_alg=OptunaSearch(sampler=sampler),
                num_samples=trials,
                max_concurrent_trials=1,  # So that a seed always finds the same point.
                reuse_actors=True,
                trial_dirname_creator=lambda each: each.trial_id,
            ),
            run_config=tune.RunConfig(
                storage_path=scratch, verbose=0, failure_config=tune.FailureConfig(max_failures=2)
            ),
        ).fit()
    for error in results.errors:
        raise error
    best = results.get_best_result()
    assert best.config is not None and best.metrics is not None
    return best.config, best.metrics["value"]
