"""The examples that a model is adapted on, stored as an ordinary dataset of pairs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice

import cv2
import numpy as np

from clearway.config.schema import Config
from clearway.datasets.manifest import Shard, Split
from clearway.datasets.recordings.frames import Frame, evenly, read_frames
from clearway.datasets.recordings.truths import Teacher, real_pair
from clearway.datasets.recordings.views import Fogged, View, aligned
from clearway.datasets.samples import draw_sample, with_depth
from clearway.datasets.shards import DEPTH_UNIT, Planes, Sample, finished_shard, write_shard
from clearway.datasets.sources import at_working_size
from clearway.media.photos import read_rgb
from clearway.runtime.records import seed_of
from clearway_models.errors import ClearwayError
from clearway_models.simulation.depth import ON_PICTURE
from clearway_models.simulation.settings import Synthesis

SHARD_EXAMPLES = 12
VALIDATION_EXAMPLES = 6
GENERAL_SIZE = 256

Pair = tuple[np.ndarray, np.ndarray]
# An example is named after its kind and source, and made from a teacher and a seed.
Example = tuple[str, Callable[[Teacher, int], Pair]]


def scenes_among(frames: Sequence[Frame], views: Mapping[int, View]) -> list[Frame]:
    """The clear frames to simulate fog on. Of a fixed view, those in the light that fog has."""
    soft = [frame for view in views.values() for frame in view.made_from]
    return soft + [frame for frame in frames if frame.kind == "clear" and frame.view not in views]


def scene_planes(frame: Frame, view: View | None, size: int) -> Planes:
    """A clear frame, with the depth that was measured for its view, or else a guess."""
    (rgb,) = read_frames([frame], size)
    if view is None:
        return with_depth(rgb)
    depth = np.where(view.marks, ON_PICTURE, cv2.resize(view.depth, view.plate.shape[1::-1]))
    stored = (depth[..., None] / DEPTH_UNIT).round().astype("<u2")
    return {"photo": aligned(rgb, view.plate), "depth": stored}


def fogged(planes: Planes, synthesis: Synthesis, seed: int) -> Pair:
    images = draw_sample("", 0, planes, synthesis, seed, ("low_hazy", "clear")).images
    return images["low_hazy"], images["clear"]


def _real(fog: Fogged, view: View, size: int, teacher: Teacher, seed: int) -> Pair:
    rgb = aligned(read_frames([fog.frame], size)[0], view.plate)
    return real_pair(rgb, fog, view, teacher, np.random.default_rng(seed))


def _simulated(
    frame: Frame, view: View | None, size: int, synthesis: Synthesis, _: Teacher, seed: int
) -> Pair:
    return fogged(scene_planes(frame, view, size), synthesis, seed)


def _clear(frame: Frame, size: int, _: Teacher, seed: int) -> Pair:
    """Its own truth, in a slightly different light."""
    (rgb,) = read_frames([frame], size)
    random = np.random.default_rng(seed)
    tones = np.linspace(0, 1, 256)[:, None] ** np.exp(random.normal(0, 0.07))
    tones = tones * np.exp(random.normal(0, 0.04) + random.normal(0, 0.01, 3))
    relit = cv2.LUT(rgb, (255 * tones).round().clip(0, 255).astype(np.uint8)[:, None])
    return relit, relit


def _unchanged(frame: Frame, size: int, teacher: Teacher, _: int) -> Pair:
    (rgb,) = read_frames([frame], size)
    return rgb, teacher(rgb)


def _general(source: Frame | str, synthesis: Synthesis, teacher: Teacher, seed: int) -> Pair:
    """Any trouble on any scene. The teacher's result is the truth, so that it is not forgotten."""
    rgb = read_rgb(source) if isinstance(source, str) else read_frames([source], 1024)[0]
    random = np.random.default_rng(seed)
    height, width = (random.uniform(0.55, 1, 2) * rgb.shape[:2]).astype(int)
    top, left = random.integers(0, np.subtract(rgb.shape[:2], (height, width)) + 1)
    part = at_working_size(rgb[top : top + height, left : left + width], GENERAL_SIZE, "")
    planes = with_depth(np.ascontiguousarray(part))
    seen = draw_sample("", 0, planes, synthesis, seed, ("low_hazy",)).images["low_hazy"]
    return seen, teacher(seen)


def plan_examples(
    frames: Sequence[Frame],
    views: Mapping[int, View],
    photos: Sequence[str],
    config: Config,
    general: Synthesis,
) -> dict[Split, list[Example]]:
    """`frames` are those to train on. `config.synthesis` is the site's fog."""
    size, mix = config.data.size, config.adapt.mix.model_dump()
    clear = [frame for frame in frames if frame.kind == "clear"]
    outdoors: list[Frame | str] = [*evenly(clear, len(photos) // 2)]
    kinds: dict[str, list[Example]] = {
        "real": [
            (fog.frame.name, partial(_real, fog, view, size))
            for view in views.values()
            for fog in view.foggy
        ],
        "simulated": [
            (f.name, partial(_simulated, f, views.get(f.view), size, config.synthesis))
            for f in scenes_among(frames, views)
        ],
        "clear": [(f.name, partial(_clear, f, size)) for f in clear],
        "night": [(f.name, partial(_unchanged, f, size)) for f in frames if f.kind == "night"],
        "general": [("", partial(_general, each, general)) for each in [*photos, *outdoors]],
    }
    if not kinds["real"]:
        mix["simulated"] += mix["real"]
    if not kinds["simulated"]:
        kinds["simulated"] = [
            ("", partial(_stand_in, each, size, config.synthesis)) for each in photos
        ]
    total = sum(mix[kind] for kind in kinds if kinds[kind])
    if not total:
        raise ClearwayError("adapt.mix: these recordings have none of the kinds that it asks for")

    def some(kind: str, count: int) -> list[Example]:
        chosen = islice(cycle(evenly(kinds[kind], count)), count)
        return [(f"{kind}/{name}", make) for name, make in chosen]

    counts = {kind: round(config.adapt.examples * mix[kind] / total) for kind in kinds}
    return {
        "train": [each for kind in kinds for each in some(kind, counts[kind])],
        "validation": some("real" if kinds["real"] else "simulated", VALIDATION_EXAMPLES),
    }


def _stand_in(photo: str, size: int, synthesis: Synthesis, _: Teacher, seed: int) -> Pair:
    return fogged(with_depth(at_working_size(read_rgb(photo), size, photo)), synthesis, seed)


@dataclass(frozen=True)
class ExampleTask:
    uri: str
    split: Split
    number: int
    examples: Sequence[Example]
    seed: int

    def run(self, load_teacher: Callable[[], Teacher]) -> Shard:
        file = f"shards/{self.split}-{self.number:04}.parquet"
        if finished := finished_shard(self.uri, file, self.split):
            return finished
        teacher, samples = load_teacher(), []
        for index, (name, make) in enumerate(self.examples):
            seed = seed_of(self.seed, file, index)
            seen, truth = make(teacher, seed)
            samples.append(Sample(name, 0, {"low_hazy": seen, "clear": truth}, seed=seed))
        return write_shard(self.uri, file, self.split, samples)


def example_tasks(
    uri: str, plan: Mapping[Split, list[Example]], seed: int
) -> Iterator[ExampleTask]:
    for split, examples in plan.items():
        shards = -(-len(examples) // SHARD_EXAMPLES)
        for number in range(shards):  # Each shard is a fair sample of the kinds.
            yield ExampleTask(uri, split, number, examples[number::shards], seed)
