"""A preference study: a page on which people rank unnamed results, and the tally of answers."""

import random
import secrets
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from pydantic import AwareDatetime, BaseModel

from clearway.evaluation.gates import MIN_SCENES
from clearway.evaluation.pages import Picture, Viewer, render_page
from clearway.evaluation.results import estimate, replicate
from clearway.runtime import storage
from clearway.runtime.progress import console, progress_bar
from clearway.runtime.records import read_record
from clearway_models.errors import ClearwayError

if TYPE_CHECKING:  # `tally` needs no torch.
    from clearway.evaluation.cases import CaseSet
    from clearway.evaluation.scoring import Models

PAGE_NAME, KEY_NAME = "ranking.html", "key.json"
ANSWERS_FORMAT = "clearway-ranking-answers"
FORMAT_VERSION = 1
QUALITY = 95  # People judge noise and artifacts, so the preview must add next to none.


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
    respondent: str  # Random, and kept by the browser.
    name: str = ""
    saved: AwareDatetime | None = None
    rankings: list[list[str]]  # For each question, its tokens from best to worst.


def check_study(folder: str, models: "Models") -> None:
    if len(models) < 2:
        raise ClearwayError("--ranking needs two or more models to rank")
    if storage.exists(key := storage.join(folder, KEY_NAME)):
        raise ClearwayError(f"{key}: an earlier study's answers need this key; use another folder")


def write_study(folder: str, models: "Models", data: "CaseSet", photos: int) -> str:
    """Write a study of up to `photos` cases, the same ones each time. Returns the page's URI."""
    check_study(folder, models)
    drawn = set(random.Random(0).sample(range(data.count), min(photos, data.count)))
    key, questions = Key(study=secrets.token_hex(8), questions=[]), []
    with progress_bar("Drawing the ranking page", len(drawn)) as report:
        cases = (case for index, case in enumerate(data.cases()) if index in drawn)
        for number, case in enumerate(cases, 1):
            picture = case.read().input
            names = {secrets.token_hex(8): name for name in models}
            # In the order of the random tokens, the page's source gives nothing away either.
            shown = {"As taken": picture} | {t: models[names[t]](picture) for t in sorted(names)}
            versions = [Picture.of(name, each, quality=QUALITY) for name, each in shown.items()]
            title = f"Photo {number} of {len(drawn)}"
            questions.append(Viewer(title, versions, anchor=f"photo-{number}"))
            key.questions.append(KeyEntry(photo=case.name, models=names))
            report(number)
    header = {"format": ANSWERS_FORMAT, "version": FORMAT_VERSION, "study": key.study}
    page = render_page("ranking.html", header=header, questions=questions)
    storage.write_bytes(storage.join(folder, PAGE_NAME), page)
    storage.write_bytes(storage.join(folder, KEY_NAME), key.model_dump_json(indent=1).encode())
    return storage.join(folder, PAGE_NAME)


def tally(study_folder: str, answer_uris: Sequence[str]) -> dict[str, Any]:
    """The rank distribution of each model, best mean rank first. A URI is a file or a folder."""
    key = read_record(storage.join(study_folder, KEY_NAME), Key, "ranking key", FORMAT_VERSION)
    files = [file for uri in answer_uris for file in _answer_files(uri)]
    people = _one_per_person({file: _read_answers(file, key) for file in files})
    ranks = defaultdict(list)
    for answers in people:
        for question, tokens in zip(key.questions, answers.rankings, strict=True):
            for rank, token in enumerate(tokens, 1):
                ranks[question.models[token]].append(rank)
    # One person's votes are not independent, so it is people who are resampled.
    voters = [str(person) for person in range(len(people)) for _ in key.questions]
    means = {model: _mean_replicates(np.array(given), voters) for model, given in ranks.items()}
    best, *others = sorted(means, key=lambda model: means[model][0])
    rows: list[dict[str, Any]] = []
    for model in (best, *others):
        counts = [ranks[model].count(rank) for rank in range(1, len(ranks) + 1)]
        rows.append(
            {
                "model": model,
                "mean_rank": float(means[model][0]),
                "behind": estimate(means[model] - means[best], len(people)),
                "counts": counts,
                "shares": [count / len(voters) for count in counts],
            }
        )
    close = [row["model"] for row in rows[1:] if (row["behind"]["low"] or 0) <= 0]
    winner = None
    if len(people) < MIN_SCENES:
        verdict = f"Too few people to name a winner: {len(people)}, and it takes {MIN_SCENES}"
    elif close:
        verdict = f"No clear winner: {best} leads {' and '.join(close)} by too little"
    else:
        winner, verdict = best, f"People prefer {best} on these photos"
    scope = {"respondents": len(people), "photos": len(key.questions)}
    return {**scope, "winner": winner, "verdict": verdict, "rows": rows}


def _mean_replicates(ranks: np.ndarray, voters: Sequence[str]) -> np.ndarray:
    return replicate(lambda drawn: ranks[drawn].mean(), voters)


def _answer_files(uri: str) -> list[str]:
    if uri.lower().endswith(".json"):
        return [uri]
    names = [n for n in storage.list_files(uri) if n.lower().endswith(".json")]
    names = [name for name in names if name not in (KEY_NAME, "scores.json")]  # A report's.
    if not names:
        raise ClearwayError(f"{uri}: holds no answers (.json files saved from the ranking page)")
    return [storage.join(uri, name) for name in names]


def _read_answers(file: str, key: Key) -> Answers:
    answers = read_record(file, Answers, "ranking answers", FORMAT_VERSION)
    if answers.study != key.study:
        raise ClearwayError(f"{file}: answers another study, not {key.study}")
    if list(map(sorted, answers.rankings)) != [sorted(q.models) for q in key.questions]:
        raise ClearwayError(f"{file}: does not rank every result of every photo exactly once")
    return answers


def _one_per_person(saves: dict[str, Answers]) -> list[Answers]:
    """Each person's last save. A person goes by their name or, without one, by their browser."""

    def name(answers: Answers) -> str:
        return " ".join(unicodedata.normalize("NFKC", answers.name).casefold().split())

    never = datetime.min.replace(tzinfo=UTC)
    files = sorted(saves, key=lambda file: saves[file].saved or never)
    named = {saves[file].respondent: name(saves[file]) for file in files if name(saves[file])}
    last: dict[str, str] = {}
    for file in files:
        answers = saves[file]
        person = name(answers) or named.get(answers.respondent, answers.respondent)
        if earlier := last.get(person):
            if saves[earlier].saved == answers.saved and saves[earlier] != answers:
                raise ClearwayError(f"{file} and {earlier} are one person's, and differ: keep one")
            who = answers.name or "the same person"
            console.print(f"{earlier} is left out: {file} is the last save of {who}")
        last[person] = file
    return [saves[file] for file in last.values()]
