"""Counts how often people gave each model each rank."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from clearway.evaluation.ranking.formats import KEY_NAME, Answers, Key, read_document
from clearway.runtime import storage
from clearway.runtime.progress import console
from clearway_models.errors import ClearwayError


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
