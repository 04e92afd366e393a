"""What a TIFF of a map holds besides its picture: a position, and pixels that have no data."""

import re
from typing import Any

import numpy as np
from tifffile import TiffPage

GDAL_METADATA, NO_DATA = 42112, 42113
# Scale, tie points, transformation, the three of the key directory, and rational polynomials.
POSITION = (33550, 33922, 34264, 34735, 34736, 34737, 50844)
STATISTICS = re.compile(r'<Item name="STATISTICS_[^<]*</Item>')  # Of the pixels as they were.


def map_tags(page: TiffPage) -> list[tuple[Any, ...]]:
    """In the form of tifffile's `extratags`."""
    tags: list[tuple[Any, ...]] = []
    for tag in filter(None, map(page.tags.get, (*POSITION, GDAL_METADATA, NO_DATA))):
        if isinstance(tag.value, str):
            tags.append((tag.code, "s", 0, STATISTICS.sub("", tag.value).encode()))
        else:
            tags.append((tag.code, tag.dtype, tag.count, tag.value))
    return tags


def no_data_value(page: TiffPage, dtype: np.dtype) -> Any:
    """None unless the file names one that its samples can take."""
    try:
        value = float(page.tags.valueof(NO_DATA))
    except (TypeError, ValueError):
        return None
    possible = dtype.kind == "f" or (value.is_integer() and 0 <= value <= np.iinfo(dtype).max)
    return dtype.type(value) if possible else None


def is_missing(colour: np.ndarray, no_data: Any) -> np.ndarray:
    return (np.isnan(colour) if np.isnan(no_data) else colour == no_data).all(2)


def mark_missing(colour: np.ndarray, missing: np.ndarray, no_data: Any) -> None:
    """In place. A shadow that was restored to the no-data value would be a hole in the map."""
    step = 1e-3 if colour.dtype.kind == "f" else 1
    colour[colour == no_data] = no_data - step if no_data > 0 else no_data + step
    colour[missing] = no_data
