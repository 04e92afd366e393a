"""Moves a model's `champion` alias, and records each decision on the version it concerns."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

from filelock import FileLock
from mlflow import MlflowClient

from clearway.registry.catalog import DECISION_TAG, Version, read_record, write_record
from clearway.registry.client import mlflow_errors
from clearway.registry.markdown import plain, run_link, version_link
from clearway.registry.shipped import is_shipped, shipped_version
from clearway.runtime import storage
from clearway_models.errors import ClearwayError

CHAMPION = "champion"
# The champions before this one, oldest first. It counts only on the version that holds the alias
# and is written before the alias moves, so a crash between the two changes nothing.
SUCCESSION_TAG = "clearway.succession"
MAX_DESCRIPTION = 5000  # The width of MLflow's column.
DECISION_LINE = re.compile(r"(?:^|\n\n)\d{4}-\d\d-\d\d \d\d:\d\d UTC: \*\*.*")


def current_champion(client: MlflowClient, name: str) -> Version | None:
    with mlflow_errors(f"models:/{name}"):
        number = client.get_registered_model(name).aliases.get(CHAMPION)
    return None if number is None else Version(name, int(number))


def make_champion(
    client: MlflowClient, candidate: Version, beaten: Version | None, decision: Mapping[str, Any]
) -> None:
    """Make `candidate` the champion, provided that `beaten` still is."""
    with _deciding(candidate):
        if current_champion(client, candidate.name) != beaten:
            raise ClearwayError(
                f"the champion of '{candidate.name}' changed while {candidate} was being scored; "
                "run the command again"
            )
        _record_promotion(client, candidate, decision)  # First: never a champion without evidence.
        earlier = [*(_predecessors(client, beaten) or ()), beaten.number] if beaten else []
        _crown(client, candidate, earlier)


def record_refusal(client: MlflowClient, candidate: Version, decision: Mapping[str, Any]) -> None:
    with _deciding(candidate):
        _record_promotion(client, candidate, decision)


def rollback(client: MlflowClient, name: str) -> tuple[Version, Version]:
    """Restore the previous champion. Returns it, and the version that it replaces.

    Before a name's first champion, the model in use was the shipped one.
    """
    with _deciding(name):
        deposed = current_champion(client, name)
        if deposed is None:
            raise ClearwayError(f"'{name}' has no champion to roll back")
        kept = _predecessors(client, deposed)
        if kept is None or (not kept and is_shipped(client, deposed)):
            raise ClearwayError(f"{deposed} has no previous champion to go back to")
        restored = Version(name, kept[-1]) if kept else shipped_version(client, name)
        _crown(client, restored, kept[:-1])
        undone = {"outcome": "rolled back", "champion": str(restored)}
        _record(client, deposed, undone, f" to {version_link(restored)}.")
        again = {"outcome": "restored", "previous": str(deposed)}
        _record(client, restored, again, f" in place of {version_link(deposed)}.")
    return restored, deposed


def _record_promotion(client: MlflowClient, version: Version, decision: Mapping[str, Any]) -> None:
    passed = [gate["passed"] for gate in decision["gates"]]
    link = run_link("the evidence", client.get_run(decision["run_id"]))
    reason = decision["reason"] and f" Reason: {plain(decision['reason'][:200])}"
    _record(
        client,
        version,
        decision,
        f", with {sum(passed)} of {len(passed)} gates passed: {link}.{reason}",
    )


def _record(client: MlflowClient, version: Version, decision: Mapping[str, Any], rest: str) -> None:
    """A tag for programs, and a line of the description for people, which `rest` completes."""
    now = datetime.now(UTC)
    tag = f"{DECISION_TAG}{now:%Y%m%dT%H%M%S.%fZ}"
    write_record(client, version, tag, {"time": now.isoformat(timespec="seconds"), **decision})
    earlier = client.get_model_version(version.name, str(version.number)).description or ""
    text = f"{earlier}\n\n{now:%Y-%m-%d %H:%M} UTC: **{decision['outcome']}**{rest}"
    while len(text) > MAX_DESCRIPTION and DECISION_LINE.search(text):
        text = DECISION_LINE.sub("", text, count=1)  # The oldest, which its tag still has.
    client.update_model_version(version.name, str(version.number), text.lstrip("\n"))


def _crown(client: MlflowClient, version: Version, predecessors: list[int]) -> None:
    write_record(client, version, SUCCESSION_TAG, {"predecessors": predecessors})
    client.set_registered_model_alias(version.name, CHAMPION, str(version.number))


def _predecessors(client: MlflowClient, version: Version) -> list[int] | None:
    """None for a version that got the alias by hand."""
    tag = client.get_model_version(version.name, str(version.number)).tags.get(SUCCESSION_TAG)
    return read_record(tag, version)["predecessors"] if tag else None


@contextmanager
def _deciding(subject: object) -> Iterator[None]:
    # MLflow cannot compare and swap an alias; this orders the decisions made from one home.
    with FileLock(storage.home() / "promotion.lock"), mlflow_errors(str(subject)):
        yield
