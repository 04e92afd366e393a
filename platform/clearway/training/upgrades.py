"""Lets the command that began a run go on with it, though the shipped recipe has changed since."""

from clearway.config.recipes import RECIPES, changed, load_config
from clearway.config.schema import Config
from clearway.config.trees import Tree, flatten
from clearway.runtime import storage
from clearway.training.checkpoints import CHECKPOINT
from clearway.training.runs import START, Run, describe, weights_hash
from clearway_models.weights import SHIPPED_WEIGHTS, Weights

# By a run's format: the hash of the weights that `--from default` stood for.
SHIPPED_THEN = {1: "1b0fddef7c78cbdd"}


def _values(config: Config) -> Tree:
    return flatten(describe(config, None))


def as_begun(config: Config, run: Run) -> Config:
    """`config`, with today's recipe's values put back to those that `run` got from the old one."""
    recipe = RECIPES / "released" / f"default-{run.version}.yaml"
    if not recipe.exists() or not run.has_network_of(config):
        return config
    then, now = _values(load_config(str(recipe))), _values(load_config())
    stored = flatten(run.began_with())
    moved = {
        key: then[key]
        for key, value in _values(config).items()
        if key in now and key != "name" and value == now[key] != then[key] == stored.get(key)
    }
    return changed(config, moved).model_copy(update={"search": config.search})


def take_up(
    run: Run, folder: str, config: Config, initial: Weights | None
) -> tuple[Config, Weights | None]:
    """What to train `run` with. Another request than the one that began it is refused."""
    config = as_begun(config, run)
    settings = describe(config, initial)
    if initial and run.settings.get(START, "") == SHIPPED_THEN.get(run.version):
        shipped = Weights.from_bytes(SHIPPED_WEIGHTS.read_bytes(), "default")
        under_way = run.model or storage.exists(storage.join(folder, CHECKPOINT))
        if under_way and settings[START] == weights_hash(shipped):
            settings[START], initial = run.settings[START], None  # The checkpoint replaces them.
    run.check(settings)
    return config, initial
