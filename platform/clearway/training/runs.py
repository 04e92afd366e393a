"""The record of a named run, which lets the same command resume it and refuses another."""

import hashlib
import secrets
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from datetime import datetime
from typing import Any, Literal

from filelock import FileLock, Timeout
from pydantic import BaseModel, Field

from clearway import storage
from clearway.config.schema import Config, plain_name
from clearway.config.trees import differences, flatten
from clearway.datasets.records import read_record
from clearway_models.errors import ClearwayError
from clearway_models.weights import Weights

FORMAT_VERSION = 1
RECORD = "run.json"
# These change how a run proceeds and not what it computes, so a resume may change them.
FREE_KEYS = ("train.checkpoint_every", "train.compile_from")


class Run(BaseModel):
    format: Literal["run"] = "run"
    version: int = FORMAT_VERSION
    name: str
    settings: dict[str, Any] = Field(default_factory=dict)
    tracking_id: str = ""
    model: str | None = None
    best: dict[str, float] = Field(default_factory=dict)

    def check(self, settings: Mapping[str, Any]) -> None:
        """Adopt `settings`, or refuse those that differ from what the run began with."""
        stored = {key: value for key, value in self.settings.items() if key in settings}
        if changed := differences(stored, {key: settings[key] for key in stored}):
            raise ClearwayError(
                f"the run '{self.name}' began with other settings; choose another --name. "
                f"They differ in: {'; '.join(changed)}"
            )
        self.settings |= settings

    def save(self, folder: str) -> None:
        storage.write_bytes(storage.join(folder, RECORD), self.model_dump_json(indent=1).encode())


def run_name(chosen: str | None, recipe: str) -> str:
    try:
        fresh = f"{recipe[:70]}-{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
        return plain_name(fresh if chosen is None else chosen)
    except ValueError as error:
        raise ClearwayError(f"--name '{chosen}': {error}") from error


def describe(config: Config, initial: Weights | None) -> dict[str, Any]:
    tree = config.model_dump(mode="json")
    settings = {key: value for key, value in flatten(tree).items() if key not in FREE_KEYS}
    start = hashlib.sha256(initial.to_bytes()).hexdigest()[:16] if initial else None
    # The keys within these groups vary, so each is also compared whole.
    whole = {"network.options": tree["network"]["options"], "--from": start}
    return {key: value for key, value in settings.items() if "network.options." not in key} | whole


def _read(folder: str, name: str) -> Run:
    uri = storage.join(folder, RECORD)
    if not storage.exists(uri):
        return Run(name=name)
    return read_record(uri, Run, "run", FORMAT_VERSION)


@contextmanager
def claim(folder: str, name: str) -> Iterator[Run]:
    """The run in `folder`, or a new one. No other process on this machine can have it meanwhile."""
    lock = storage.home() / "locks" / hashlib.sha256(folder.encode()).hexdigest()[:16]
    with ExitStack() as stack:
        with storage.naming(str(lock.parent)):
            lock.parent.mkdir(parents=True, exist_ok=True)
            try:
                stack.enter_context(FileLock(lock, timeout=0))
            except Timeout as error:
                raise ClearwayError(f"'{name}' is already running") from error
        storage.remove_partial_writes(folder)
        yield _read(folder, name)
