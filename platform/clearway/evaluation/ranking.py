"""A preference study: a page on which people rank unnamed results, and the tally of answers."""

import random
import secrets
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np
from pydantic import BaseModel

from clearway.evaluation.cases import CaseSet
from clearway.evaluation.pages import preview, render_page
from clearway.evaluation.scoring import Models
from clearway.runtime import storage
from clearway.runtime.progress import console, progress_bar
from clearway.runtime.records import read_record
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
    return read_record(uri, shape, f"ranking {shape.__name__.lower()}", FORMAT_VERSION)


QUALITY = 95  # People judge noise and artifacts, so the preview must add next to none.


class Question(NamedTuple):
    picture: str
    results: dict[str, str]  # By token.


def check_study(folder: str, models: Models) -> None:
    if len(models) < 2:
        raise ClearwayError("--ranking needs two or more models to rank")
    if storage.exists(key := storage.join(folder, KEY_NAME)):
        raise ClearwayError(f"{key}: an earlier study's answers need this key; use another folder")


def write_study(folder: str, models: Models, data: CaseSet, photos: int) -> str:
    """Write a study of up to `photos` cases, the same ones each time. Returns the page's URI."""
    check_study(folder, models)
    drawn = set(random.Random(0).sample(range(data.count), min(photos, data.count)))
    key, questions = Key(study=secrets.token_hex(8), questions=[]), []
    with progress_bar("Drawing the ranking page", len(drawn)) as report:
        for case in (case for index, case in enumerate(data.cases()) if index in drawn):
            picture = case.read().input
            names = {secrets.token_hex(8): name for name in models}
            # In the order of the random tokens, the page's source gives nothing away either.
            results = {t: preview(models[names[t]](picture), QUALITY) for t in sorted(names)}
            questions.append(Question(preview(picture, QUALITY), results))
            key.questions.append(KeyEntry(photo=case.name, models=names))
            report(len(questions))
    page = render_page(
        "ranking.html",
        study=key.study,
        format=ANSWERS_FORMAT,
        version=FORMAT_VERSION,
        questions=questions,
    )
    storage.write_bytes(storage.join(folder, PAGE_NAME), page)
    storage.write_bytes(storage.join(folder, KEY_NAME), key.model_dump_json(indent=1).encode())
    return storage.join(folder, PAGE_NAME)


def tally(study_folder: str, answer_uris: Sequence[str]) -> dict[str, Any]:
    """The rank distribution of each model, best mean rank first. A URI is a file or a folder."""
    key = read_document(storage.join(study_folder, KEY_NAME), Key)
    people = _one_per_person(key, [file for uri in answer_uris for file in _answer_files(uri)])
    ranks: dict[str, list[int]] = {}
    for answers in people:
        for question, tokens in zip(key.questions, answers.rankings, strict=True):
            for rank, token in enumerate(tokens, 1):
                ranks.setdefault(question.models[token], []).append(rank)
    rows = [
        {
            "model": model,
            "mean_rank": float(np.mean(given)),
            "counts": [given.count(rank) for rank in range(1, len(ranks) + 1)],
            "shares": [given.count(rank) / len(given) for rank in range(1, len(ranks) + 1)],
        }
        for model, given in sorted(ranks.items(), key=lambda item: sum(item[1]))
    ]
    return {"respondents": len(people), "photos": len(key.questions), "rows": rows}


def _answer_files(uri: str) -> list[str]:
    if uri.lower().endswith(".json"):
        return [uri]
    names = [n for n in storage.list_files(uri) if n.lower().endswith(".json") and n != KEY_NAME]
    if not names:
        raise ClearwayError(f"{uri}: holds no answers (.json files saved from the ranking page)")
    return [storage.join(uri, name) for name in names]


def _one_per_person(key: Key, files: Sequence[str]) -> list[Answers]:
    people: dict[str, tuple[str, Answers]] = {}
    for file in files:
        answers = read_document(file, Answers)
        if answers.study != key.study:
            raise ClearwayError(f"{file}: answers another study, not {key.study}")
        if list(map(sorted, answers.rankings)) != [sorted(q.models) for q in key.questions]:
            raise ClearwayError(f"{file}: does not rank every result of every photo exactly once")
        if answers.respondent not in people:
            people[answers.respondent] = file, answers
            continue
        earlier_file, earlier = people[answers.respondent]
        if earlier != answers:
            raise ClearwayError(f"{file} and {earlier_file} are one person's, and differ: keep one")
        console.print(f"{file} repeats {earlier_file}, so it is counted once")
    return [answers for _, answers in people.values()]
