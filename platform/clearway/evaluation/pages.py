"""Single-file HTML pages and the parts that they are built from.

A page extends templates/base.html, and draws each class here with the macro of its name in
templates/parts.html. Everything is inside the file, and all that users wrote is escaped.
"""

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import jinja2
import numpy as np
from PIL import Image

from clearway.evaluation.detection.boxes import Box

PREVIEW_SIDE = 1920


@dataclass(frozen=True)
class Verdict:
    headline: str
    details: Sequence[str]
    tone: Literal["good", "bad", "unsure"]
    winner: str | None = None


@dataclass(frozen=True)
class Table:
    """Text cells, for the terminal and pages alike. A row's first cell names it."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    hints: Mapping[str, str] = field(default_factory=dict)  # By header, a few words under it.
    links: Mapping[str, str] = field(default_factory=dict)  # By row name, a viewer's anchor.


class Mark(NamedTuple):
    box: Box
    kind: str  # Its style in base.css: lost, gained, found, missed or unlabelled.
    text: str = ""  # A mark without one shows only on request, in a viewer.


class Key(NamedTuple):
    colour: str
    label: str
    note: str


@dataclass(frozen=True)
class Picture:
    name: str
    source: str
    size: tuple[int, int]  # Width and height before any reduction, in which marks are placed.
    caption: str = ""
    marks: Sequence[Mark] = ()
    legend: Sequence[Key] = ()

    @classmethod
    def of(
        cls,
        name: str,
        pixels: np.ndarray,
        caption: str = "",
        marks: Sequence[Mark] = (),
        side: int = PREVIEW_SIDE,
        quality: int = 90,
    ) -> "Picture":
        image, encoded = Image.fromarray(pixels), io.BytesIO()
        size = image.size
        image.thumbnail((side, side), Image.Resampling.LANCZOS)
        image.save(encoded, "JPEG", quality=quality, subsampling=0, optimize=True)
        return cls(name, data_uri(encoded.getvalue(), "image/jpeg"), size, caption, marks)


@dataclass(frozen=True)
class Viewer:
    """Versions of one view, any two of which slide against each other."""

    title: str
    versions: Sequence[Picture]
    note: str = ""
    left: int = 0
    right: int = 1
    anchor: str = ""


def render_page(template: str, **values: Any) -> bytes:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("clearway.evaluation"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    # A file's name may hold bytes that are not text.
    return environment.get_template(template).render(values).encode(errors="replace")


def data_uri(data: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"
