"""The record of a named run, which lets the same command resume it and refuses another."""

import hashlib
import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout
from pydantic import BaseModel, Field

from clearway.config.checks import validated
from clearway.config.recipes import RECIPES, changed, load_config
from clearway.config.schema import Config, plain_name
from clearway.config.trees import Tree, differences, flatten, merge
from clearway.restoration.loading import read_weights
from clearway.runtime import scratch, storage
from clearway.runtime.records import read_record
from clearway.training.checkpoints import CHECKPOINT
from clearway.training.lease import is_leased_elsewhere, leased
from clearway_models.errors import ClearwayError
from clearway_models.weights import Weights

FORMAT_VERSION = 2
RECORD = "run.json"
# These change how a run proceeds and not what it computes, so a resume may change them.
FREE_KEYS = ("train.checkpoint_every", "train.compile_from")
START, DATASET = "--from", "dataset"
BESIDE_CONFIG = (START, DATASET, "search")


class Run(BaseModel):
    format: Literal["run"] = "run"
    version: int = FORMAT_VERSION
    name: str
    settings: dict[str, Any] = Field(default_factory=dict)
    tracking_id: str = ""
    model: str | None = None
    best: dict[str, float] = Field(default_factory=dict)

    def has_network_of(self, config: Config) -> bool:
        return self.settings.get("network.name") == config.network.name

    def began_with(self) -> dict[str, Any]:
        """The settings, with keys that did not exist then at their defaults."""
        keys = {key: value for key, value in self.settings.items() if key not in BESIDE_CONFIG}
        beside = {key: value for key, value in self.settings.items() if key in BESIDE_CONFIG}
        return describe(validated(merge({}, keys), f"of the run '{self.name}'"), None) | beside

    def differences(self, settings: Mapping[str, Any]) -> list[str]:
        # Completing the settings imports the network, which only the user's own command may name.
        same_network = settings.get("network.name") == self.settings["network.name"]
        stored = self.began_with() if same_network else self.settings
        if "network.name" not in settings:
            stored = {key: value for key, value in stored.items() if key in settings}
        late = {DATASET} - (stored.keys() & settings.keys())
        old, new = ({k: v for k, v in each.items() if k not in late} for each in (stored, settings))
        return differences(old, new)

    def check(self, settings: Mapping[str, Any]) -> None:
        """Adopt `settings`, or refuse those that differ from what the run began with."""
        if not self.settings:
            self.settings = dict(settings)
        elif changed := self.differences(settings):
            raise ClearwayError(
                f"the run '{self.name}' began with other settings; choose another --name. "
                f"They differ in: {'; '.join(changed)}"
            )
        self.settings |= {key: value for key, value in settings.items() if key == DATASET}

    def save(self, folder: str) -> None:
        storage.write_bytes(storage.join(folder, RECORD), self.model_dump_json(indent=1).encode())


def run_name(chosen: str | None, recipe: str) -> str:
    try:
        fresh = f"{recipe[:70]}-{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
        return plain_name(fresh if chosen is None else chosen)
    except ValueError as error:
        raise ClearwayError(f"--name '{chosen}': {error}") from error


def weights_hash(weights: Weights) -> str:
    return hashlib.sha256(weights.to_bytes()).hexdigest()[:16]


def describe(config: Config, initial: Weights | None) -> dict[str, Any]:
    tree = config.model_dump(mode="json")
    settings = {key: value for key, value in flatten(tree).items() if key not in FREE_KEYS}
    start = weights_hash(initial) if initial else None
    # The keys within these groups vary, so each is also compared whole.
    whole = {"network.options": tree["network"]["options"], START: start}
    return {key: value for key, value in settings.items() if "network.options." not in key} | whole


def _read(folder: str, name: str) -> Run:
    uri = storage.join(folder, RECORD)
    if not storage.exists(uri):
        return Run(name=name)
    return read_record(uri, Run, "run", FORMAT_VERSION)


def runs_root() -> str:
    return storage.join(storage.state_root(), "runs")


def runs_named(root: str, prefix: str) -> Iterator[Run]:
    """The readable records in those of `root`'s folders whose names start with `prefix`."""
    for name in storage.folders_holding(root, RECORD, prefix):
        with suppress(ClearwayError):
            yield _read(storage.join(root, name), name)


def _lock(folder: str) -> Path:
    return storage.home() / "locks" / hashlib.sha256(folder.encode()).hexdigest()[:16]


def is_abandoned(folder: str, tracking_id: str) -> bool:
    """Whether `folder` holds the run that has this id in MLflow, and no process works on it."""
    ours = _read(folder, "").tracking_id == tracking_id
    return ours and not scratch.is_held(_lock(folder)) and not is_leased_elsewhere(folder)


@contextmanager
def claim(folder: str, name: str) -> Iterator[Run]:
    """The run in `folder`, or a new one. No other process can have it meanwhile."""
    lock = _lock(folder)
    with ExitStack() as stack:
        with storage.naming(str(lock.parent)):
            lock.parent.mkdir(parents=True, exist_ok=True)
            try:
                stack.enter_context(FileLock(lock, timeout=1))  # Another may only be looking at it.
            except Timeout as error:
                raise ClearwayError(f"'{name}' is already running") from error
        if not folder.startswith(f"{storage.home()}{os.sep}"):
            stack.enter_context(leased(folder, name))
        storage.remove_partial_writes(folder)
        yield _read(folder, name)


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
    return changed(config, moved)


def take_up(
    run: Run, folder: str, config: Config, initial: Weights | None
) -> tuple[Config, Weights | None]:
    """What to train `run` with. Another request than the one that began it is refused."""
    config = as_begun(config, run)
    settings = describe(config, initial)
    if initial and run.settings.get(START, "") == SHIPPED_THEN.get(run.version):
        shipped = read_weights("default")
        under_way = run.model or storage.exists(storage.join(folder, CHECKPOINT))
        if under_way and settings[START] == weights_hash(shipped):
            settings[START], initial = run.settings[START], None  # The checkpoint replaces them.
    run.check(settings)
    return config, initial
