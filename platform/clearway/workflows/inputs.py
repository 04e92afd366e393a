"""Turns the data options of `train` and `tune` into training data."""

from clearway.cluster.session import ray_session, require_shared
from clearway.config.schema import Config
from clearway.datasets.building import plan_dataset
from clearway.datasets.manifest import read_manifest
from clearway.datasets.pairs import find_pairs
from clearway.runtime import storage
from clearway.runtime.progress import console
from clearway.training.data import TrainingData, from_dataset, from_pairs, validated_on
from clearway.workflows.request import DataOptions
from clearway.workflows.simulate import simulate
from clearway_models.errors import ClearwayError


def check_enough(train: int, validation: int, workers: int) -> None:
    if not validation:
        raise ClearwayError(
            "too few photos: one photo or scene is held out for validation, so at least two "
            "different ones are needed. Near-identical frames count as one: add another view, "
            "validate on --pairs, or group them with data.split_by"
        )
    if train < workers:
        raise ClearwayError(f"--workers: {workers} workers, but only {train} training samples")


class Inputs:
    """Making one checks all that can be checked without Ray."""

    def __init__(
        self, config: Config, options: DataOptions, workers: int, begun_on: str | None = None
    ) -> None:
        self.begun_on = begun_on  # The fingerprint of the data of a run that is being resumed.
        if options.depth and not options.photos:
            raise ClearwayError("--depth needs --photos")
        if "" in options.places:
            raise ClearwayError("--photos, --depth, --dataset and --pairs cannot be empty")
        self.plan = self.manifest = self.real_pairs = None
        if options.photos is not None:
            self.plan = plan_dataset(config, options.photos, options.depth, options.dataset)
            self.uri, self.manifest = self.plan.uri, self.plan.finished()
            counts = self.plan.samples("train"), self.plan.samples("validation")
        elif options.dataset is not None:
            self.uri = storage.absolute(options.dataset)
            self.manifest = read_manifest(self.uri)
            counts = self.manifest.samples("train"), self.manifest.samples("validation")
        else:
            self.uri = storage.absolute(str(options.pairs))
            data = from_pairs(config, self.uri, begun_on)
            counts = data.samples, len(data.validation)
        if options.pairs and (options.photos or options.dataset):
            self.real_pairs = find_pairs(options.pairs)
            counts = counts[0], len(self.real_pairs)
            console.print(f"The {counts[1]} real pairs are for validation, and are not trained on.")
        check_enough(*counts, workers)

    @property
    def ready(self) -> bool:
        return self.plan is None or self.manifest is not None

    def prepare(self) -> None:
        """Simulate the photos, unless that has been done."""
        with ray_session():
            require_shared(self.uri, *(pair.hazy for pair in self.real_pairs or ()))
            if self.plan and not self.manifest:
                self.manifest = simulate(self.plan)

    def data(self, config: Config) -> TrainingData:
        if self.manifest is None:
            return from_pairs(config, self.uri, self.begun_on)
        data = from_dataset(config, self.uri, self.manifest)
        return validated_on(data, config, self.real_pairs) if self.real_pairs else data
