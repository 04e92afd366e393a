"""The report's panel: each version of a photo under its segments, with its caption."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import cycle

import numpy as np
from matplotlib import color_sequences
from matplotlib.colors import to_hex
from PIL import Image, ImageColor
from skimage.segmentation import find_boundaries

from clearway.evaluation.applications import Applications, Segment
from clearway.evaluation.pages import Key, Picture, Viewer
from clearway_models.errors import ClearwayError

SIDE = 1024  # Segmenters score every class at every pixel, and see fewer pixels than this.
TINT = 0.45
# Without greys, which haze would hide. The strong colours go to the largest classes.
COLOURS = [
    to_hex(colour)
    for colour in (
        *color_sequences["tab20"][::2],
        *color_sequences["tab20"][1::2],
        *color_sequences["tab20b"],
    )
    if len(set(colour)) > 1
]


def draw_panel(title: str, versions: Mapping[str, np.ndarray], models: Applications) -> Viewer:
    images = {name: Image.fromarray(pixels) for name, pixels in versions.items()}
    segments, captions = {}, {}
    for name, image in images.items():
        image.thumbnail((SIDE, SIDE), Image.Resampling.LANCZOS)
        segments[name], captions[name] = _read(image, models)
    areas = {name: _areas(each) for name, each in segments.items()}
    labels = [label for label, _ in sum(areas.values(), Counter()).most_common()]
    colours = dict(zip(labels, cycle(COLOURS)))
    pictures = [
        replace(
            Picture.of(name, _tinted(image, segments[name], colours), captions[name]),
            legend=[
                Key(colours[label], label, _percent(area / (image.width * image.height)))
                for label, area in areas[name].most_common()
            ],
        )
        for name, image in images.items()
    ]
    return Viewer(title, pictures)


def _read(image: Image.Image, models: Applications) -> tuple[list[Segment], str]:
    """A model's failure on one odd picture is told under it, and does not cost the report."""
    segments, lines = [], []
    if models.captioner:
        try:
            caption = models.captioner(image)
            lines.append(f"“{caption}”" if caption else "No caption.")
        except ClearwayError as error:
            lines.append(str(error))
    if models.segmenter:
        try:
            segments = [each for each in models.segmenter(image) if each.mask.any()]
            lines += [] if segments else ["No segments."]
        except ClearwayError as error:
            lines.append(str(error))
    return segments, "\n".join(lines)


def _areas(segments: Sequence[Segment]) -> Counter[str]:
    areas: Counter[str] = Counter()
    for label, mask in segments:
        areas[label] += int(mask.sum())
    return areas


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.01 else "<1%"


def _tinted(
    image: Image.Image, segments: Sequence[Segment], colours: Mapping[str, str]
) -> np.ndarray:
    """Outlines tell neighbours of one class apart."""
    pixels = np.array(image)
    numbers = np.zeros(pixels.shape[:2], np.int32)
    for number, (label, mask) in enumerate(segments, 1):
        colour = np.array(ImageColor.getrgb(colours[label]))
        pixels[mask] = (1 - TINT) * pixels[mask] + TINT * colour
        numbers[mask] = number
    pixels[find_boundaries(numbers)] = 255
    return pixels
