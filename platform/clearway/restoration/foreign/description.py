"""The YAML file in which a user states what their weights do not: how the network is called."""

import posixpath
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, ValidationError

from clearway.config.parsing import parse_yaml
from clearway.runtime import storage
from clearway_models.errors import ClearwayError, suggestion
from clearway_models.settings import Positive, Settings, first_fault


def _rising(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] >= ends[1]:
        raise ValueError("black must be below white")
    return ends


Range = Annotated[tuple[float, float], AfterValidator(_rising)]


class Description(Settings):
    weights: str
    network: str | None = None
    options: dict[str, Any] = Field(default_factory=dict)
    entry: str | None = None
    input_range: Range  # No default: under the wrong one, a network still gives a likely picture.
    output_range: Range | None = None
    mean: tuple[float, float, float] = (0, 0, 0)
    std: tuple[Positive, Positive, Positive] = (1, 1, 1)
    channels: Literal["rgb", "bgr"] = "rgb"
    multiple: int = Field(default=1, ge=1, le=1024)
    output: int | None = None
    tile: int | None = Field(default=None, ge=32)


def read_description(uri: str) -> Description:
    """A relative path to the weights starts at the file."""
    name = storage.label(uri)
    tree = parse_yaml(storage.read_bytes(uri), name)
    try:
        description = Description.model_validate(tree)
    except ValidationError as error:
        raise ClearwayError(f"{name}: {_fault(error)}") from error
    if description.output_range is None and {"mean", "std"} & description.model_fields_set:
        raise ClearwayError(f"{name}: with mean or std, state the output_range too")
    if "://" in description.weights or description.weights.startswith(("/", "~")):
        return description
    folder = posixpath.dirname(storage.without_query(storage.absolute(uri)))
    return description.model_copy(update={"weights": storage.join(folder, description.weights)})


def _fault(error: ValidationError) -> str:
    keys = [str(fault["loc"][0]) for fault in error.errors() if fault["loc"]]
    for key in keys:
        if key not in Description.model_fields:
            return f"unknown key '{key}'; {suggestion(key, Description.model_fields)}"
    if keys and keys[0].endswith("_range"):
        return f"{keys[0]}: state the values of black and white, as [0, 1], [-1, 1] or [0, 255]"
    return first_fault(error)
