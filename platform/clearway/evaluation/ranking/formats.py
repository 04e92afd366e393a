"""The study's two files: the key that the organiser keeps, and one person's answers."""

from typing import Literal, TypeVar

from pydantic import BaseModel

from clearway.runtime.records import read_record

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
    return read_record(uri, shape, f"ranking {shape.__name__.lower()}", FORMAT_VERSION)
