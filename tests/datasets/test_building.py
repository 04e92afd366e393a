import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from clearway import ClearwayError
from clearway.config.recipes import load_config
from clearway.config.schema import Data
from clearway.datasets.building import build_dataset, plan_dataset
from clearway.datasets.shards import PLANES, read_samples
from clearway.datasets.splits import held_out
from support import photo_folder, scene


def plan(photos, uri, *overrides):
    return plan_dataset(load_config("cross-consistency", overrides), str(photos), None, str(uri))


def test_samples_hold_aligned_lossless_images_and_their_facts(tmp_path):
    planned = plan(photo_folder(tmp_path / "photos"), tmp_path / "set", "data.draws=3")
    manifest = build_dataset(planned)
    assert (manifest.samples("train"), manifest.samples("validation")) == (15, 3)
    assert manifest.origin.depth.source == "prior"
    samples = list(read_samples(planned.uri, "train", PLANES))
    for sample in samples:
        index = int(sample.source[1])
        assert np.array_equal(sample.images["clear"], scene(index, 48, 64 + 2 * index))
        assert len({image.shape[:2] for image in sample.images.values()}) == 1
        assert sample.images["low"].mean() < sample.images["clear"].mean()
    assert len({sample.parameters["scattering"] for sample in samples}) == 15
    assert Image.open(tmp_path / "set/contact-sheet.png").width > 1000


def test_the_draws_of_a_photo_share_its_truth_and_damage_to_that_is_found(tmp_path):
    (tmp_path / "photos").mkdir()
    noise = np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)
    Image.fromarray(noise).save(tmp_path / "photos/noise.png")
    planned = plan(tmp_path / "photos", tmp_path / "set", "data.draws=8")
    file = tmp_path / "set" / build_dataset(planned).shards[0].file
    assert all(np.array_equal(s.images["clear"], noise) for s in read_samples(planned.uri, "train"))
    data, row = file.read_bytes(), noise[20].tobytes()
    assert data.count(row) == 2  # Once as `clear`, and once as `photo`.
    file.write_bytes(data.replace(row, row[::-1], 1))
    with pytest.raises(ClearwayError, match="damaged"):
        list(read_samples(planned.uri, "train"))


def test_large_photos_shrink_to_the_working_size(tmp_path):
    planned = plan(photo_folder(tmp_path / "photos", 1, 100, 150), tmp_path / "set", "data.size=40")
    build_dataset(planned)
    assert next(read_samples(planned.uri, "train")).images["hazy"].shape == (40, 60, 3)


def test_a_rerun_finds_the_dataset_and_other_settings_or_photos_are_refused(tmp_path):
    photos = photo_folder(tmp_path / "photos")
    uri = photos / "set"  # Its contact sheet must not count as a photo the second time.
    manifest = build_dataset(plan(photos, uri))
    assert plan(photos, uri).finished() == manifest
    with pytest.raises(ClearwayError, match=r"data.draws \(was 1, now 2\)"):
        plan(photos, uri, "data.draws=2").finished()
    Image.fromarray(scene(99)).save(photos / "p0.png")
    with pytest.raises(ClearwayError, match="differ in: photos"):
        plan(photos, uri).finished()


def test_scenes_and_copies_stay_on_one_side_of_the_split(tmp_path):
    photos = photo_folder(tmp_path / "photos", 12)
    for index in range(12):
        (photos / f"p{index}.png").rename(photos / f"place{index % 4}_{index}.png")
    shutil.copy(photos / "place1_1.png", photos / "zcopy.png")
    for seed in range(8):
        tasks = plan(photos, tmp_path / "set", "data.split_by=prefix", f"data.seed={seed}").tasks
        sides = {source.name: task.split for task in tasks for source in task.sources}
        assert sides.pop("zcopy.png") == sides["place1_1.png"]
        assert len({(name[:6], side) for name, side in sides.items()}) == 4
        assert set(sides.values()) == {"train", "validation"}


@given(st.lists(st.sampled_from("abcdefg"), min_size=1), st.floats(0.01, 0.99))
def test_both_sides_get_a_group_whenever_there_are_two(groups, share):
    chosen = held_out(groups, Data(validation_share=share))
    assert chosen < set(groups) and bool(chosen) == (len(set(groups)) > 1)


@pytest.mark.parametrize(("size", "cause"), [(None, "broken.png"), ((3, 200), "too small")])
def test_an_unusable_photo_is_named_and_no_dataset_appears(tmp_path, size, cause):
    broken = photo_folder(tmp_path / "photos") / "broken.png"
    Image.fromarray(scene(50, *(size or ()))).save(broken)
    if size is None:
        broken.write_bytes(broken.read_bytes()[:200])
    with pytest.raises(ClearwayError, match=cause):
        build_dataset(plan(tmp_path / "photos", tmp_path / "set"))
    assert not (tmp_path / "set/manifest.json").exists()
