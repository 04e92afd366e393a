"""Writes samples of today's formats. In tests/: `python -m stored.make_samples v2`.

Run it when a format's version goes up. The older folders stay as they are.
"""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from clearway.config.recipes import as_recipe
from clearway.datasets.building import CONTACT_SHEET
from clearway.datasets.shards import read_samples
from clearway.media.photos import encode_png
from clearway.restoration.loading import load_restorer
from clearway.sweeps.space import search_space
from clearway.sweeps.trials import Trial
from clearway.training.loop import PICTURE, WEIGHTS
from clearway.training.runs import Run, describe
from cluster.runs import job_on, tiny_dataset, train_here

SETTINGS = ["network.name=stored.network:Tiny", "data.size=32", "data.draws=1", "train.steps=8"]


def make(folder, scratch):
    uri, manifest = dataset = tiny_dataset(scratch, *SETTINGS, count=3)
    shutil.copytree(uri, folder / "dataset", ignore=shutil.ignore_patterns(CONTACT_SHEET))
    job = job_on(dataset, scratch / "run", *SETTINGS, "train.fresh=false")
    (folder / "recipe.yaml").write_text(as_recipe(job.config))

    train_here(job, lambda progress: progress.step >= 4)
    run = Run(name="stored")
    run.check(describe(job.config, None) | {"dataset": manifest.fingerprint})
    run.save(job.folder)
    shutil.copytree(job.folder, folder / "run", ignore=shutil.ignore_patterns(PICTURE))

    train_here(job)
    shutil.copy(Path(job.folder, WEIGHTS), folder)
    hazy = next(read_samples(uri, "validation")).images["low_hazy"]
    restored = load_restorer(folder / WEIGHTS, "cpu").restore(hazy)
    (folder / "restored.png").write_bytes(encode_png(restored))

    space = search_space(job.config, (), {"network": "it is not Clearway's own"})
    point, dimensions = space.own_point(), space.dimensions
    trial = Trial(number=0, state="complete", point=point, dimensions=dimensions, scores={1: 20.5})
    trial.save(str(folder / "sweep"))


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        make(Path(__file__).with_name(sys.argv[1]), Path(temporary))
