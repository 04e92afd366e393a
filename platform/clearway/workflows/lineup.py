"""Loads the models and chains of one comparison, under the names that its rows carry."""

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

import torch

from clearway.evaluation.scoring import Models, Restore, chain
from clearway.registry.resolve import load_model
from clearway.runtime import storage
from clearway_models.errors import ClearwayError

if TYPE_CHECKING:
    from clearway.registry.catalog import Version


class Lineup(NamedTuple):
    models: Models
    versions: dict[str, Version]  # The rows that are registered versions.
    seen: dict[str, list[str]]  # By row, the digests of the pictures it was trained or tuned on.


def load_lineup(
    models: Sequence[str], chains: Sequence[Sequence[str]], device: torch.device
) -> Lineup:
    """An alias becomes its version once, here, so scores are filed rightly even if it moves."""
    versions, seen = {}, {}

    @cache
    def load(model: str) -> tuple[str, Restore]:
        if model.startswith("models:"):
            # These import MLflow.
            from clearway.registry.catalog import find_version
            from clearway.registry.client import connect
            from clearway.registry.provenance import pictures_of

            version = find_version(model)
            model = str(version)
            versions[model], seen[model] = version, pictures_of(connect(), version)
        return storage.redact(model), load_model(model, str(device)).restore

    rows = dict(map(load, models))
    for steps in chains:
        if len(steps) < 2:
            raise ClearwayError(f"--chain {','.join(steps)}: expected two models, as FIRST,SECOND")
        names, restores = zip(*map(load, steps), strict=True)
        row = " then ".join(names)
        rows[row] = chain(restores)
        seen[row] = [digest for name in names for digest in seen.get(name, ())]
    return Lineup(rows, versions, seen)
