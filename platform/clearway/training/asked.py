"""Makes a config say what will really run on the given data, or refuses what cannot apply."""

from collections.abc import Collection, Mapping

from clearway.config.recipes import changed
from clearway.config.schema import Config
from clearway.config.trees import Tree, flatten
from clearway.datasets.manifest import Origin
from clearway_models.errors import ClearwayError

NOT_SIMULATED = "nothing is simulated when training on --pairs alone"
WITH_PAIRS_ALONE = dict.fromkeys(
    ("synthesis", "depth", "data.draws", "train.input", "train.target"), NOT_SIMULATED
)


def refuse_idle(asked: Collection[str], idle: Mapping[str, str]) -> None:
    """`idle` has the keys and groups that would have no effect, each with the reason."""
    for key in sorted(asked):
        for group, reason in idle.items():
            if f"{key}.".startswith(f"{group}."):
                raise ClearwayError(f"{key}: has no effect, as {reason}; leave it out")


def on_dataset(config: Config, asked: Collection[str], origin: Origin, pairs: bool) -> Config:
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
    return changed(config, decided).model_copy(update={"search": config.search})
