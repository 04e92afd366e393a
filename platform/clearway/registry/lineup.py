"""Loads the models and chains of one comparison, under the names that its rows carry."""

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

import torch

from clearway import storage
from clearway.evaluation.chain import Models, Restore, chain
from clearway.registry.resolve import load_model
from clearway_models.errors import ClearwayError

if TYPE_CHECKING:
    from clearway.registry.catalog import Version


def load_lineup(
    models: Sequence[str], chains: Sequence[Sequence[str]], device: torch.device
) -> tuple[Models, dict[str, "Version"]]:
    """The rows, and which of them are registered versions.

    An alias becomes its version once, here, so scores are filed rightly even if it then moves.
    """
    versions = {}

    @cache
    def load(model: str) -> tuple[str, Restore]:
        if model.startswith("models:"):
            from clearway.registry.catalog import find_version  # Imports MLflow.

            version = find_version(model)
            model = str(version)
            versions[model] = version
        return storage.redact(model), load_model(model, str(device)).restore

    rows = dict(map(load, models))
    for steps in chains:
        if len(steps) < 2:
            raise ClearwayError(f"--chain {','.join(steps)}: expected two models, as FIRST,SECOND")
        names, restores = zip(*map(load, steps), strict=True)
        rows[" then ".join(names)] = chain(restores)
    return rows, versions
