"""What stored state shares: stable hashes, and JSON files that carry a format version."""

import hashlib
import json
from typing import Any

from pydantic import BaseModel, ValidationError

from clearway.runtime import storage
from clearway_models.errors import ClearwayError
from clearway_models.settings import first_fault


def digest(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def seed_of(*values: Any) -> int:
    return int(digest(*values)[:8], 16)


def read_record[Model: BaseModel](uri: str, model: type[Model], kind: str, newest: int) -> Model:
    """The version is looked at first, since a newer file need not fit today's `model`."""
    fault = f"{uri}: damaged, or not the record of a Clearway {kind}"
    try:
        tree = json.loads(storage.read_bytes(uri))
        if tree["version"] > newest:
            raise ClearwayError(f"{uri}: {kind} format {tree['version']} needs a newer Clearway")
        return model.model_validate(tree)
    except ValidationError as error:
        raise ClearwayError(f"{fault}: {first_fault(error)}") from error
    except ValueError as error:
        raise ClearwayError(f"{fault}: {error}") from error
    except (KeyError, TypeError, RecursionError) as error:
        raise ClearwayError(fault) from error
