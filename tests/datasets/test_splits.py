import numpy as np
import pytest
from PIL import Image
from skimage import data

from clearway import ClearwayError
from clearway.config.experiments import load_experiment
from clearway.config.recipes import load_config
from clearway.datasets import splits
from clearway.datasets.building import build_dataset, plan_dataset
from clearway.datasets.likeness import file_digests, found_among, picture_digest
from clearway.media.photos import encode_png
from clearway.runtime import storage
from clearway.training.data import from_pairs
from clearway.workflows.ablate import ablate
from clearway.workflows.inputs import Inputs
from clearway.workflows.request import DataOptions
from cluster.servers import S3
from evaluation.samples import picture, save
from support import photo_folder, scene


def frame(camera, number):
    """The same view in other light, with noise and something passing through."""
    random = np.random.default_rng([camera, number])
    pixels = picture(camera) * random.uniform(0.6, 1.2) + random.normal(0, 3, (48, 64, 3))
    pixels[40:44, 2 * number : 2 * number + 6] = 90
    return pixels.clip(0, 255).astype(np.uint8)


def cameras(folder, *counts):
    for camera, count in enumerate(counts):
        for number in range(count):
            save(folder / f"{number}-{camera}.png", frame(camera, number))
    return str(folder)


def sides(plan):
    return [{each.name for each in plan.sources(split)} for split in ("train", "validation")]


def plan_of(photos, *overrides):
    return plan_dataset(load_config("demo", ["data.draws=1", *overrides]), photos, None, None)


def views(names):
    return {name[-5] for name in names}


def test_the_digest_is_the_one_that_runs_have_stored():
    stored = "24ed993faa1d64507b20bb638136982b6c15f64a6bc539e694a36a15cf5af4b4"
    assert found_among([picture_digest(data.astronaut())], [stored]) == [True]
    assert found_among([picture_digest(data.coffee())], [stored]) == [False]


def test_a_jpeg_is_digested_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    photo = scene(0, 600, 800)
    Image.fromarray(np.rot90(photo)).save(tmp_path / "turned.jpg", exif=exif)
    assert found_among(file_digests([f"{tmp_path}/turned.jpg"]), [picture_digest(photo)]) == [True]


@pytest.mark.parametrize("seed", range(4))
def test_the_frames_of_a_camera_stay_on_one_side(tmp_path, seed):
    train, validation = map(views, sides(plan_of(cameras(tmp_path, 4, 4, 4), f"data.seed={seed}")))
    assert (len(train), len(validation)) == (2, 1)


def test_the_camera_with_most_of_the_frames_is_trained_on(tmp_path):
    photos = cameras(tmp_path / "photos", 12, 1, 1)
    assert all("0" in views(sides(plan_of(photos, f"data.seed={n}"))[0]) for n in range(6))


def test_one_view_alone_cannot_be_validated_on(tmp_path):
    with pytest.raises(ClearwayError, match="Near-identical frames count as one"):
        Inputs(load_config("demo"), DataOptions(cameras(tmp_path / "photos", 6)), 1)


def test_a_stored_dataset_keeps_its_split(tmp_path, monkeypatch):
    photos = cameras(tmp_path / "photos", 3, 3)
    with monkeypatch.context() as earlier:
        earlier.setattr(splits, "SAME_VIEW", 0)
        leaky = plan_of(photos)
        manifest = build_dataset(leaky)
    assert views(sides(leaky)[0]) & views(sides(leaky)[1])
    storage.remove(storage.join(leaky.uri, manifest.shards[0].file))
    assert build_dataset(plan_of(photos)) == manifest


def held_and_learned(found):
    chunks = (found.validation, found.train)
    return [views(pair.name for chunk in each for pair in chunk.pairs) for each in chunks]


def test_copies_of_a_truth_stay_together_and_an_earlier_run_keeps_its_split(tmp_path, monkeypatch):
    for number in range(3):
        for level in (20, 40, 60):
            save(tmp_path / f"clear/{level}-{number}.png", picture(number))
            save(tmp_path / f"hazy/{level}-{number}.png", picture(number) + level)
    config = load_config("demo")
    found = from_pairs(config, str(tmp_path))
    assert list(map(len, held_and_learned(found))) == [1, 2]
    assert from_pairs(config, str(tmp_path), found.fingerprint) == found

    with monkeypatch.context() as earlier:
        earlier.setattr(splits, "joined", lambda groups, *_: groups)
        by_name = from_pairs(config, str(tmp_path))
    assert by_name.fingerprint != found.fingerprint and by_name.samples > found.samples
    resumed = Inputs(config, DataOptions(pairs=str(tmp_path)), 1, by_name.fingerprint)
    assert resumed.data(config) == by_name


def test_an_experiment_knows_its_training_photos_in_another_store(tmp_path_factory, tmp_path):
    photos = photo_folder(tmp_path / "photos")
    with S3(tmp_path_factory.mktemp("s3")) as server:
        test = server.bucket()
        storage.write_bytes(f"{test}/copy.png", (photos / "p2.png").read_bytes())
        storage.write_bytes(f"{test}/other.png", encode_png(picture()))
        with pytest.raises(ClearwayError, match=r"training photos too: copy\.png$"):
            ablate(load_experiment("haze", [], 1), DataOptions(str(photos)), [test], 1, 1)
