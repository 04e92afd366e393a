"""Grids of pictures under headings, to look at."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from clearway.media.photos import encode_png

HEADING, GAP = 24, 4


def picture_grid(
    headings: Sequence[str], rows: Sequence[Sequence[np.ndarray]], width: int
) -> bytes:
    """A PNG with a column for each heading, each `width` pixels wide."""
    heights = [min(2 * width, max(1, width * row[0].shape[0] // row[0].shape[1])) for row in rows]
    size = (len(headings) * (width + GAP) - GAP, HEADING + sum(heights) + GAP * (len(rows) - 1))
    sheet = Image.new("RGB", size, "white")
    for column, heading in enumerate(headings):
        left, top = column * (width + GAP), HEADING
        ImageDraw.Draw(sheet).text((left + 2, 3), heading, "black", ImageFont.load_default(15))
        for row, height in zip(rows, heights, strict=True):
            sheet.paste(Image.fromarray(row[column]).resize((width, height)), (left, top))
            top += height + GAP
    return encode_png(np.asarray(sheet))
