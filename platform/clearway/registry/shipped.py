"""The shipped model as a version of a name, so that an alias can point at it."""

from mlflow import MlflowClient

from clearway.config.schema import plain_name
from clearway.registry.catalog import SHIPPED_TAG, Version, find_version
from clearway.registry.client import experiment_id, mlflow_errors
from clearway.registry.versions import register, versions_holding
from clearway.restoration.loading import read_weights
from clearway_models.errors import ClearwayError

SHIPPED = "default"


def shipped_version(client: MlflowClient, name: str) -> Version:
    """Registered on first use. It is a copy, so an upgrade never changes a champion."""
    try:
        plain_name(name)
    except ValueError as error:
        raise ClearwayError(f"'{name}' cannot name a model: {error}") from error
    weights = read_weights(SHIPPED).to_bytes()
    held = (each for each in versions_holding(client, weights) if each.name == name)
    if version := next((each for each in held if is_shipped(client, each)), None):
        return version
    with mlflow_errors(f"registering the shipped model as '{name}'"):
        run_id = client.create_run(experiment_id(client), run_name="shipped model").info.run_id
        client.set_terminated(run_id)
    return find_version(register(name, weights, run_id, {SHIPPED_TAG: "true"}))


def is_shipped(client: MlflowClient, version: Version) -> bool:
    with mlflow_errors(str(version)):
        return SHIPPED_TAG in client.get_model_version(version.name, str(version.number)).tags
