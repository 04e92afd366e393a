"""The study's two files: the key that the organiser keeps, and one person's answers."""

import json
from typing import Literal, TypeVar

from pydantic import BaseModel, ValidationError

from clearway import storage
from clearway_models.errors import ClearwayError

PAGE_NAME, KEY_NAME = "ranking.html", "key.json"
ANSWERS_FORMAT = "clearway-ranking-answers"
FORMAT_VERSION = 1


class KeyEntry(BaseModel):
    photo: str
    models: dict[str, str]  # By the random token that stands for each on the page.


class Key(BaseModel):
    format: Literal["clearway-ranking-key"] = "clearway-ranking-key"
    version: int = FORMAT_VERSION
    study: str
    questions: list[KeyEntry]


class Answers(BaseModel):
    format: Literal["clearway-ranking-answers"]
    version: int
    study: str
    respondent: str
    rankings: list[list[str]]  # For each question, its tokens from best to worst.


Document = TypeVar("Document", Key, Answers)


def read_document(uri: str, shape: type[Document]) -> Document:
    what = f"{uri}: not the {shape.__name__.lower()} of a ranking study"
    try:
        document = shape.model_validate(json.loads(storage.read_bytes(uri)))
    except ValidationError as error:
        first = error.errors()[0]
        raise ClearwayError(
            f"{what}: {'.'.join(map(str, first['loc']))}: {first['msg']}"
        ) from error
    except ValueError as error:
        raise ClearwayError(f"{what}: {error}") from error
    if document.version > FORMAT_VERSION:
        raise ClearwayError(f"{uri}: ranking format {document.version} needs a newer Clearway")
    return document
