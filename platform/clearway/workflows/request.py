"""What the arguments of a training command ask for, which without data is a short demo."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from clearway.config.recipes import (
    RECIPES,
    changed,
    load_config,
    parse_overrides,
    recipe_names,
    split_arguments,
)
from clearway.config.schema import Config, NetworkChoice
from clearway.config.trees import Tree, flatten, is_under
from clearway.datasets.demo import demo_photos
from clearway.datasets.manifest import Origin, read_manifest
from clearway.registry.resolve import load_weights
from clearway.runtime import storage
from clearway.runtime.progress import console
from clearway.training.data import PAIR
from clearway_models.errors import ClearwayError
from clearway_models.networks import NETWORKS, network_options
from clearway_models.objectives import OBJECTIVES
from clearway_models.weights import Weights

# What makes any recipe short enough for a demo.
DEMO_SETTINGS = ["train.crop=96", "train.batch=4", "data.size=256"]
DEMO_LENGTH = "train.steps=60"
NOT_SIMULATED = "nothing is simulated when training on --pairs alone"
SIMULATION_KEYS = ("synthesis", "depth", "data.draws", "train.input", "train.target")


@dataclass(frozen=True)
class DataOptions:
    photos: str | None = None
    depth: str | None = None
    dataset: str | None = None
    pairs: str | None = None
    asked: frozenset[str] = frozenset()  # The keys that the user set, which must apply to the data.

    @property
    def places(self) -> tuple[str | None, ...]:
        return self.photos, self.depth, self.dataset, self.pairs

    @property
    def pairs_alone(self) -> bool:
        return self.photos is None and self.dataset is None


def _config_and_weights(
    recipe: str | None,
    overrides: list[str],
    steps: int | None,
    model: str | None,
    base: str = "default",
) -> tuple[Config, Weights | None]:
    """With `--from`, the network takes the options that those weights were made with."""
    config = load_config(recipe, [*overrides, *([f"train.steps={steps}"] if steps else [])], base)
    if model is None:
        return config, None
    weights = load_weights(model)
    if weights.network != config.network.name:
        raise ClearwayError(
            f"--from: {model} is a '{weights.network}' network, and this recipe trains "
            f"'{config.network.name}'; name its recipe"
        )
    weights.build()  # Holds the file's options against its tensors before they are adopted.
    typed = {
        key: value
        for key, value in config.network.options.items()
        if any(each.startswith(f"network.options.{key}=") for each in overrides)
    }
    # Weights from before an option existed were made with its default, whatever the recipe says.
    known = network_options(weights.network) if weights.network in NETWORKS else {}
    defaults = {key: default for key, (_, default) in known.items()}
    options = {**config.network.options, **defaults, **weights.options, **typed}
    network = NetworkChoice(name=weights.network, options=options)
    return config.model_copy(update={"network": network}), weights


def _asked(config: Config, overrides: Sequence[str]) -> frozenset[str]:
    """The keys that were typed, and those that the user's recipe gives a value of its own."""
    recipes = [*recipe_names(), *map(str, (RECIPES / "released").glob("*.yaml"))]
    shipped = [flatten(load_config(each).model_dump(mode="json")) for each in recipes]
    own = {
        key
        for key, value in flatten(config.model_dump(mode="json")).items()
        if all(each.get(key, ...) != value for each in shipped)
    }
    return frozenset(own | flatten(parse_overrides(overrides)).keys())


def is_demo(data: DataOptions) -> bool:
    return data.pairs_alone and data.pairs is None


def _on_pairs(config: Config, asked: Collection[str]) -> Config:
    """`config` with only those losses that an input and its truth allow."""
    if not (objective := OBJECTIVES[config.objective].ON_PAIRS):
        return config
    kept = {name: config.loss[name] for name in OBJECTIVES[objective].WEIGHTS}
    for key in sorted(f"loss.{name}" for name in config.loss.keys() - kept.keys()):
        if key in asked:
            raise ClearwayError(f"{key}: has no effect, as pairs lack its truth; leave it out")
    return changed(config, {"objective": objective, "loss": kept})


def training_request(
    arguments: Sequence[str], data: DataOptions, steps: int | None, start_from: str | None
) -> tuple[Config, DataOptions, Weights | None]:
    recipe, overrides = split_arguments(arguments)
    typed = overrides
    lengths = flatten(parse_overrides(typed))
    if "train.epochs" in lengths and (steps or lengths.get("train.steps")):
        raise ClearwayError("train.epochs and the steps both set the run's length; give only one")
    if is_demo(data):
        short = [*DEMO_SETTINGS, *([] if "train.epochs" in lengths else [DEMO_LENGTH])]
        overrides = ["name=demo", *(short if recipe else []), *overrides]
        recipe = recipe or "demo"
    config, initial = _config_and_weights(recipe, overrides, steps, start_from)
    if is_demo(data):
        console.print("No data given: this is a short demo on embedded photos. Use --photos DIR.")
        data = replace(data, photos=demo_photos())
    data = replace(data, asked=_asked(config, typed))
    return _on_pairs(config, data.asked) if data.pairs_alone else config, data, initial


def adapting_request(
    arguments: Sequence[str], steps: int | None, start_from: str | None
) -> tuple[Config, frozenset[str], Weights]:
    """The config, the keys that the user set, and the weights to start from."""
    recipe, overrides = split_arguments(arguments)
    config, initial = _config_and_weights(
        recipe, overrides, steps, start_from or "default", "adapt"
    )
    assert initial is not None
    stored = not config.train.fresh and config.validation.synthesis is None
    pair = (config.train.input, config.train.target) == ("low_hazy", "clear")
    if not (stored and pair and OBJECTIVES[config.objective].IMAGES == PAIR):
        raise ClearwayError(
            "adapt trains on pairs that it stores: the recipe must extend `adapt`, and leave alone "
            "train.fresh, train.input, train.target and validation.synthesis"
        )
    return config, _asked(config, overrides), initial


def _on_dataset(config: Config, asked: Collection[str], origin: Origin, pairs: bool) -> Config:
    """`config` with the settings that a stored dataset has already decided."""
    stored: Tree = {"data": origin.data.model_dump(mode="json")}
    stored["depth"] = {
        "kind": origin.depth.kind or "depth",
        "model": origin.depth.model,
        "marks": origin.depth.marks,
    }
    if pairs:
        del stored["data"]["size"]  # It still sets the size of the pairs.
    decided = flatten(stored)
    if not config.train.fresh and config.synthesis != origin.synthesis:
        if "train.fresh" in asked:
            decided |= flatten(origin.synthesis.model_dump(mode="json"), "synthesis.")
        else:
            decided["train.fresh"] = True  # The stored images are another recipe's.
    given = flatten(config.model_dump(mode="json"))
    for key in sorted(decided.keys() & set(asked)):
        if given[key] != decided[key]:
            raise ClearwayError(
                f"{key}: the dataset was made with {decided[key]}, not {given[key]}; leave it "
                "out, or simulate another dataset with --photos"
            )
    return changed(config, decided)


def settled(config: Config, options: DataOptions) -> Config:
    """`config` as it will run on this data. A setting that would be ignored is refused."""
    idle = {}
    if options.pairs:
        idle["validation.synthesis"] = "the real pairs are the validation set"
    if options.pairs_alone:
        idle |= dict.fromkeys(SIMULATION_KEYS, NOT_SIMULATED)
    if options.photos and not options.depth and config.depth.kind != "depth":
        idle["depth.kind"] = "it describes the maps of --depth"
    for key in sorted(options.asked):
        for group in (each for each in idle if is_under(key, each)):
            raise ClearwayError(f"{key}: has no effect, as {idle[group]}; leave it out")
    if options.photos is not None or not options.dataset:
        return config
    origin = read_manifest(storage.absolute(options.dataset)).origin
    return _on_dataset(config, options.asked, origin, bool(options.pairs))
