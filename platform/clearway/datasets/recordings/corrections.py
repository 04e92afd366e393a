"""The sorting as a user sees and corrects it: a contact sheet, and a table to edit."""

import csv
import io
from collections.abc import Mapping, Sequence
from typing import get_args

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from clearway.datasets.recordings.frames import THUMBNAIL, Frame, Kind
from clearway.media.photos import encode_png
from clearway.runtime import storage
from clearway_models.errors import ClearwayError, some, suggestion

KINDS: tuple[Kind, ...] = get_args(Kind)
SHEET_COLUMNS, HEADING = 12, 30
MOST_BYTES = 10_000_000


def sorting_table(frames: Sequence[Frame]) -> bytes:
    text = io.StringIO()
    table = csv.writer(text)
    table.writerow(["number", "kind", "frame", "use"])
    for number, frame in enumerate(frames, 1):
        # With ./ before it, no name can pass for a formula or a date in a spreadsheet.
        use = "test" if frame.held_out else "train"
        table.writerow([number, frame.kind, f"./{frame.name}", use])
    return text.getvalue().encode("utf-8-sig")


def contact_sheet(frames: Sequence[Frame]) -> bytes:
    """A PNG of every frame under its kind, with its number in the table."""
    (width, height), font = THUMBNAIL, ImageFont.load_default(14)
    blocks = []
    for kind in KINDS:
        own = [(number, frame) for number, frame in enumerate(frames, 1) if frame.kind == kind]
        rows = -(-len(own) // SHEET_COLUMNS)
        block = Image.new("RGB", (SHEET_COLUMNS * width, HEADING + rows * height), "white")
        pen = ImageDraw.Draw(block)
        pen.text((4, 10), f"{kind}: {len(own)}", "black", font)
        for place, (number, frame) in enumerate(own):
            left, top = place % SHEET_COLUMNS * width, HEADING + place // SHEET_COLUMNS * height
            block.paste(Image.fromarray(frame.thumbnail), (left, top))
            label = f"{number} test" if frame.held_out else str(number)
            pen.text(
                (left + 3, top + height - 18),
                label,
                "white",
                font,
                stroke_width=2,
                stroke_fill="black",
            )
        blocks.append(np.asarray(block))
    return encode_png(np.vstack(blocks))


def _rows(uri: str) -> list[list[str]]:
    """As spreadsheets save a table: with commas, semicolons or tabs, in one of three encodings."""
    label = storage.label(uri)
    if storage.size(uri) > MOST_BYTES:
        raise ClearwayError(f"{label}: a sorting is at most {MOST_BYTES:,} bytes")
    data = storage.read_bytes(uri)
    try:
        text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeDecodeError:
        text = data.decode("cp1252", "replace")
    lines = [line for line in text.splitlines() if line.strip() and not line.startswith("sep=")]
    delimiter = max(",;\t", key="".join(lines[:1]).count)
    try:
        rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        return [cells for row in rows if any(cells := [cell.strip() for cell in row])]
    except csv.Error as error:
        raise ClearwayError(f"{label}: not a CSV table ({error})") from error


def read_corrections(uri: str) -> dict[str, Kind]:
    """Each frame's kind, by name. The table may list only some frames."""
    label, (header, *rows) = storage.label(uri), _rows(uri) or [[]]
    header = [cell.lower() for cell in header]
    if not {"frame", "kind"} <= set(header):
        raise ClearwayError(f"{label}: expected a CSV table with the columns 'frame' and 'kind'")
    kinds: dict[str, Kind] = {}
    for row in rows:
        cells = dict(zip(header, row, strict=False))
        name, given = cells.get("frame", "").removeprefix("./"), cells.get("kind", "").lower()
        kind = next((each for each in KINDS if each == given), None)
        if kind is None:
            raise ClearwayError(
                f"{label}: {name}: unknown kind '{given}'; {suggestion(given, KINDS)}"
            )
        if kinds.setdefault(name, kind) != kind:
            raise ClearwayError(f"{label}: {name} is listed as both {kinds[name]} and {kind}")
    return kinds


def check_names(kinds: Mapping[str, Kind], frames: Sequence[Frame], uri: str) -> None:
    if unknown := sorted(kinds.keys() - {frame.name for frame in frames}):
        raise ClearwayError(
            f"{storage.label(uri)}: not among the frames that were read: {some(unknown, 3)}"
        )
