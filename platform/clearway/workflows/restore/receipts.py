"""Records which model and settings made each output, so that a rerun keeps only its own.

A run writes one receipt before its first output, and amends it at its end. No run touches
another's, so runs may overlap.
"""

import hashlib
import json
import os
import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import torch
from pydantic import BaseModel

from clearway.runtime import storage
from clearway.runtime.records import digest, read_record
from clearway.workflows.restore.job import Outcome, Outcomes
from clearway.workflows.restore.plan import Plan, Task
from clearway_models.errors import ClearwayError
from clearway_models.networks.base import Network

FORMAT_VERSION = 1
IN_FOLDER, IN_HOME = ".clearway-receipts", "receipts"


class Receipt(BaseModel):
    format: Literal["receipt"] = "receipt"
    version: int = FORMAT_VERSION
    output: str  # The file or folder that the run was given.
    maker: str
    # By a hash of the name. A size is that of an older file, which a killed run may have left.
    outputs: dict[str, int | None]


def maker_of(network: Network, *settings: Any) -> str:
    """Follows the weights themselves: a name or an alias can come to mean others."""
    weights = hashlib.sha256()
    for tensor in network.state_dict().values():
        weights.update(tensor.cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
    kind = type(getattr(network, "module", network)).__name__
    return digest(kind, weights.hexdigest(), settings)[:16]


def orphaned() -> Iterator[Path]:
    """The receipts of single local files that are gone."""
    for file in (storage.home() / IN_HOME).glob("*/*.json"):
        with suppress(ClearwayError):
            output = read_record(str(file), Receipt, "receipt", FORMAT_VERSION).output
            if storage.is_local(output) and not storage.exists(output):
                yield file


class Receipts:
    def __init__(self, plan: Plan, maker: str) -> None:
        self.plan, self.maker = plan, maker
        self.root = storage.absolute(plan.output)
        self.folder = storage.join(self.root, IN_FOLDER)
        if plan.one_file:  # Its folder is the user's, and is not to be littered.
            self.folder = str(storage.home() / IN_HOME / digest(self.root)[:16])

    def _key(self, destination: str) -> str:
        name = storage.absolute(destination).removeprefix(self.root).replace(os.sep, "/")
        return digest(name)[:16]

    def by_others(self, tasks: Sequence[Task]) -> set[Task]:
        """The tasks whose output is known to come from another model or other settings."""
        if not tasks or not storage.exists(self.folder):
            return set()
        undecided, others = {self._key(task.destination): task for task in tasks}, set()
        for name in reversed(storage.list_files(self.folder)):
            uri = storage.join(self.folder, name)
            receipt = read_record(uri, Receipt, "receipt", FORMAT_VERSION)
            for key in receipt.outputs.keys() & undecided.keys():
                if receipt.outputs[key] != self.plan.sizes[undecided[key].destination]:
                    task = undecided.pop(key)
                    others |= {task} if receipt.maker != self.maker else set()
            if not undecided:
                break
        return others

    def recording(self, outcomes: Iterable[Outcome]) -> Outcomes:
        """Passes on `outcomes`, which must do no work until they are drawn."""
        tasks = [task for task in self.plan.tasks if not storage.is_pipe(task.destination)]
        sizes = {
            self._key(each.destination): self.plan.sizes.get(each.destination) for each in tasks
        }
        receipt = Receipt(output=storage.redact(self.root), maker=self.maker, outputs=sizes)
        uri = storage.join(self.folder, f"{time.time_ns()}-{uuid.uuid4().hex[:8]}.json")

        def save() -> None:
            # Where this fails, so do the outputs, by name. A read-only home must not stop them.
            with suppress(ClearwayError):
                if receipt.outputs:
                    storage.write_bytes(uri, json.dumps(receipt.model_dump()).encode())
                elif tasks:
                    storage.remove(uri)

        save()
        try:
            for outcome in outcomes:
                if outcome.failure:
                    receipt.outputs.pop(self._key(outcome.destination), None)
                elif tasks:
                    receipt.outputs[self._key(outcome.destination)] = None
                yield outcome
        finally:
            if receipt.outputs != sizes:
                save()
