"""Writes a page on which people rank unnamed results, and the key that names them."""

import random
import secrets
from typing import NamedTuple

from clearway.evaluation.cases import CaseSet
from clearway.evaluation.chain import Models
from clearway.evaluation.pages import preview, render_page
from clearway.evaluation.ranking import formats
from clearway.runtime import storage
from clearway.runtime.progress import progress_bar
from clearway_models.errors import ClearwayError

QUALITY = 95  # People judge noise and artifacts, so the preview must add next to none.


class Question(NamedTuple):
    picture: str
    results: dict[str, str]  # By token.


def check_study(folder: str, models: Models) -> None:
    if len(models) < 2:
        raise ClearwayError("--ranking needs two or more models to rank")
    if storage.exists(key := storage.join(folder, formats.KEY_NAME)):
        raise ClearwayError(f"{key}: an earlier study's answers need this key; use another folder")


def write_study(folder: str, models: Models, data: CaseSet, photos: int) -> str:
    """Write a study of up to `photos` cases, the same ones each time. Returns the page's URI."""
    check_study(folder, models)
    drawn = set(random.Random(0).sample(range(data.count), min(photos, data.count)))
    key, questions = formats.Key(study=secrets.token_hex(8), questions=[]), []
    with progress_bar("Drawing the ranking page", len(drawn)) as report:
        for case in (case for index, case in enumerate(data.cases()) if index in drawn):
            picture, _ = case.read()
            names = {secrets.token_hex(8): name for name in models}
            # In the order of the random tokens, the page's source gives nothing away either.
            results = {t: preview(models[names[t]](picture), QUALITY) for t in sorted(names)}
            questions.append(Question(preview(picture, QUALITY), results))
            key.questions.append(formats.KeyEntry(photo=case.name, models=names))
            report(len(questions))
    page = render_page(
        "ranking.html",
        study=key.study,
        format=formats.ANSWERS_FORMAT,
        version=formats.FORMAT_VERSION,
        questions=questions,
    )
    storage.write_bytes(storage.join(folder, formats.PAGE_NAME), page)
    storage.write_bytes(
        storage.join(folder, formats.KEY_NAME), key.model_dump_json(indent=1).encode()
    )
    return storage.join(folder, formats.PAGE_NAME)
