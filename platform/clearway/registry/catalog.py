"""Registered versions, and the scores and decisions kept in their tags."""

import json
import math
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple

from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from clearway.registry.client import mlflow_errors, open_client
from clearway_models.errors import ClearwayError, suggestion

RECORD_VERSION = 1
SCORES_TAG = "clearway.scores."
DECISION_TAG = "clearway.decision."
SHIPPED_TAG = "clearway.shipped"


class Version(NamedTuple):
    name: str
    number: int

    def __str__(self) -> str:
        return f"models:/{self.name}/{self.number}"


def find_version(model: str) -> Version:
    """The version that `models:/NAME/VERSION` or `models:/NAME@ALIAS` stands for now."""
    parts = re.fullmatch(r"models:/([^/@]+)(?:/(\d{1,9})|@([^/@]+))/?", model)
    if parts is None:
        raise ClearwayError(f"{model}: expected models:/NAME/VERSION or models:/NAME@ALIAS")
    name, number, alias = parts.groups()
    client = open_client()
    with mlflow_errors(model):
        if alias:
            return Version(name, int(client.get_model_version_by_alias(name, alias).version))
        return Version(name, int(client.get_model_version(name, number).version))


def write_record(
    client: MlflowClient, version: Version, tag: str, record: Mapping[str, Any]
) -> None:
    text = json.dumps({"version": RECORD_VERSION, **record}, allow_nan=False)
    with mlflow_errors(str(version)):
        client.set_model_version_tag(version.name, str(version.number), tag, text)


def read_record(text: str, owner: Version) -> dict[str, Any]:
    try:
        record = json.loads(text)
        is_newer = record.pop("version") > RECORD_VERSION
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise ClearwayError(f"{owner}: one of its clearway.* tags is damaged: {text}") from error
    if is_newer:
        raise ClearwayError(f"{owner}: its records need a newer Clearway")
    return record


def list_versions(client: MlflowClient, name: str | None = None) -> list[dict[str, Any]]:
    """Every version of every model, or of the one named, oldest first."""
    with mlflow_errors("the model registry"):
        aliases = {m.name: m.aliases for m in _all_pages(client.search_registered_models)}
        if name is not None and name not in aliases:
            hint = suggestion(name, aliases) if aliases else "`clearway train` registers one"
            raise ClearwayError(f"no registered model is named '{name}'; {hint}")
        # Names are compared here, which keeps them out of MLflow's filter language.
        found = [v for v in _all_pages(client.search_model_versions) if name in (None, v.name)]
    found.sort(key=lambda entry: (entry.name, int(entry.version)))
    return [_describe(client, entry, aliases.get(entry.name, {})) for entry in found]


def _describe(
    client: MlflowClient, entry: ModelVersion, aliases: Mapping[str, Any]
) -> dict[str, Any]:
    version = Version(entry.name, int(entry.version))

    def records(prefix: str) -> list[dict[str, Any]]:
        tags = sorted(tag for tag in entry.tags if tag.startswith(prefix))
        return [read_record(entry.tags[tag], version) for tag in tags]

    created = datetime.fromtimestamp(entry.creation_timestamp / 1000, UTC)
    return {
        "model": str(version),
        "name": version.name,
        "version": version.number,
        "aliases": sorted(alias for alias, to in aliases.items() if int(to) == version.number),
        "created": created.isoformat(timespec="seconds"),
        "run_id": entry.run_id,
        "shipped": SHIPPED_TAG in entry.tags,
        "validation": _best_validation(client, entry.run_id),
        "scores": sorted(records(SCORES_TAG), key=lambda record: record["data"]),
        "decisions": records(DECISION_TAG),
    }


def _best_validation(client: MlflowClient, run_id: str | None) -> dict[str, float]:
    """The scores at the step with the best PSNR, whose weights are the ones that a run keeps."""
    if not run_id:
        return {}
    curves: dict[str, dict[int, float]] = {}
    with suppress(MlflowException):  # A version can outlive its run.
        for name in ("psnr", "ssim"):
            points = client.get_metric_history(run_id, f"validation/{name}")
            curves[name] = {each.step: each.value for each in points if math.isfinite(each.value)}
    psnr = curves.get("psnr", {})
    best = max(sorted(psnr), key=psnr.__getitem__, default=None)
    return {name: curve[best] for name, curve in curves.items() if best in curve}


def _all_pages(search: Callable[..., Any]) -> Iterator[Any]:
    page = search()
    yield from page
    while page.token:
        page = search(page_token=page.token)
        yield from page
