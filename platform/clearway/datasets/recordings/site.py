"""What was learnt of a site, kept with its examples for the report and for a resumed run."""

import base64
from collections.abc import Mapping
from typing import Literal

import cv2
import numpy as np
from pydantic import BaseModel

from clearway.datasets.recordings.frames import evenly
from clearway.datasets.recordings.resemblance import FogDistance
from clearway.datasets.recordings.views import View
from clearway.media.photos import encode_png
from clearway.runtime import storage
from clearway.runtime.records import read_record
from clearway_models.simulation.depth import FAR
from clearway_models.simulation.settings import Synthesis

FORMAT_VERSION = 1
RECORD = "site.json"
SHOWN, SHOWN_WIDTH = 8, 384
MARK_COLOUR = (255, 60, 60)


def _encoded(rgb: np.ndarray) -> str:
    return base64.b64encode(encode_png(rgb)).decode()


def _portrait(view: View) -> np.ndarray:
    """The clear view, beside its depth with the marks in red."""
    size = SHOWN_WIDTH, SHOWN_WIDTH * view.plate.shape[0] // view.plate.shape[1]
    depth = np.dstack([cv2.resize(view.depth * 255 / FAR, size).astype(np.uint8)] * 3)
    depth[cv2.resize(view.marks.astype(np.uint8), size) > 0] = MARK_COLOUR
    return np.hstack([cv2.resize(view.plate, size, interpolation=cv2.INTER_AREA), depth])


class Site(BaseModel):
    format: Literal["site"] = "site"
    version: int = FORMAT_VERSION
    views: dict[int, str]  # Pictures are PNGs in base 64.
    noise: float
    synthesis: Synthesis
    distances: tuple[float, float] | None = None  # From the real fog, before and after the fit.
    fog: str | None = None  # A row of real frames above a row of simulated ones.

    @classmethod
    def of(cls, views: Mapping[int, View], noise: float, synthesis: Synthesis) -> "Site":
        portraits = {number: _encoded(_portrait(view)) for number, view in views.items()}
        return cls(views=portraits, noise=noise, synthesis=synthesis)

    def fitted(self, distance: FogDistance, point: Mapping[str, float] | None) -> "Site":
        synthesis, real = distance.synthesis(point), evenly(distance.real, SHOWN)
        rows = np.hstack(real), np.hstack(distance.simulated(synthesis)[: len(real)])
        found = {"synthesis": synthesis, "distances": (distance(None), distance(point))}
        return self.model_copy(update={**found, "fog": _encoded(np.vstack(rows))})


def read_site(dataset: str) -> Site | None:
    uri = storage.join(dataset, RECORD)
    return read_record(uri, Site, "site", FORMAT_VERSION) if storage.exists(uri) else None


def write_site(dataset: str, site: Site) -> None:
    storage.write_bytes(storage.join(dataset, RECORD), site.model_dump_json().encode())
