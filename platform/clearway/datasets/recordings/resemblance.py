"""How far simulated fog is from a site's real fog. No pairs are needed."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch

from clearway.config.trees import Tree, merge
from clearway.datasets.recordings.frames import THUMBNAIL, scene_of
from clearway.datasets.recordings.views import blurred, grey
from clearway.datasets.samples import as_batch
from clearway.datasets.shards import DEPTH_UNIT, Planes
from clearway_models.simulation.pipeline import simulate
from clearway_models.simulation.sensor import RESPONSE
from clearway_models.simulation.settings import Synthesis

SIMULATED, BANDS = 32, 4
LEVELS = (0.1, 0.3, 0.5, 0.7, 0.9)
# The search runs between these ends, on a scale of logarithms.
SPACE = {
    "density": (0.03, 1.5),
    "thickness": (0.2, 3.0),
    "spread": (1.5, 3.5),
    "airlight": (0.35, 0.92),
    "ground_share": (0.3, 0.95),
    "tint": (0.01, 0.15),
}


def changed_synthesis(base: Synthesis, changes: Tree, fixed: Collection[str]) -> Synthesis:
    """`fixed` has the recipe's keys that the user set, which stay."""
    free = {key: value for key, value in changes.items() if f"synthesis.{key}" not in fixed}
    return Synthesis.model_validate(merge(base.model_dump(), free))


def fog_at(point: Mapping[str, float]) -> Tree:
    """The ranges around a point of `SPACE`."""

    def around(centre: float, spread: float, most: float = np.inf) -> list[float]:
        return [round(centre / spread, 3), round(min(centre * spread, most), 3)]

    airlight = around(point["airlight"], 1.15, 0.98)
    return {
        "ground_fog.share": round(point["ground_share"], 2),
        "ground_fog.density": around(point["density"], point["spread"]),
        "ground_fog.airlight": airlight,
        "weather.thickness": around(point["thickness"], point["spread"]),
        "weather.airlight": airlight,
        "weather.tint": round(point["tint"], 3),
    }


def sensor_with(noise: float) -> Tree:
    """The sensor whose noise is about so many grey levels."""
    shot = RESPONSE * noise / 255
    return {"noise.shot": [round(0.7 * shot, 4), round(1.8 * shot, 4)], "noise.read": [0, 0.0005]}


def _looks(thumbnails: Sequence[np.ndarray]) -> np.ndarray:
    """Quantiles over the frames of brightness, colour and contrast in bands from sky to ground."""

    def describe(rgb: np.ndarray) -> np.ndarray:
        tones = grey(rgb)
        contrast = np.abs(blurred(tones, 0.7) - blurred(tones, 3))
        planes = scene_of(np.dstack([tones, np.ptp(rgb, axis=2), contrast]))
        bands = cv2.resize(planes, (1, BANDS), interpolation=cv2.INTER_AREA)[:, 0]
        return np.concatenate([bands[:, 0] / 40, bands[:, 1] / 40, np.log(bands[:, 2] + 0.5)])

    return np.quantile([describe(each) for each in thumbnails], LEVELS, 0)


@dataclass(frozen=True)
class FogDistance:
    """Of a point of `SPACE`, or without one of `base` itself. Every call has the same draws."""

    scenes: Sequence[Planes]
    real: Sequence[np.ndarray]
    base: Synthesis
    fixed: Collection[str]

    def synthesis(self, point: Mapping[str, float] | None) -> Synthesis:
        return changed_synthesis(self.base, fog_at(point) if point else {}, self.fixed)

    def simulated(self, synthesis: Synthesis) -> list[np.ndarray]:
        def small(name: str, unit: float) -> torch.Tensor:
            planes = [
                cv2.resize(s[name], THUMBNAIL, None, 0, 0, cv2.INTER_AREA) for s in self.scenes
            ]
            batch = torch.cat([as_batch(plane, unit) for plane in planes])
            return batch[torch.arange(SIMULATED) % len(batch)]

        # Noise and codecs work on pixels, which a thumbnail averages away.
        off = dict.fromkeys(("noise.share", "jpeg.share", "h264.share", "objects.share"), 0)
        scene = small("photo", 1 / 255), small("depth", DEPTH_UNIT), torch.arange(SIMULATED)
        images = simulate(*scene, changed_synthesis(synthesis, off, ()), ["low_hazy"]).images
        return list((images["low_hazy"] * 255).round().byte().permute(0, 2, 3, 1).numpy())

    def __call__(self, point: Mapping[str, float] | None) -> float:
        return float(
            np.abs(_looks(self.simulated(self.synthesis(point))) - _looks(self.real)).mean()
        )
