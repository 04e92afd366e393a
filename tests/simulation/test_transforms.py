import pickle

import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import DataLoader
from torchvision import tv_tensors
from torchvision.transforms import v2

import clearway
from support import scene

RGB = scene(0)
TENSOR = torch.from_numpy(RGB).permute(2, 0, 1).contiguous()
METRES = np.geomspace(100, 2, 48, dtype=np.float32)[:, None] * np.linspace(1, 9, 64, dtype="f")
FOG = clearway.simulator()


@pytest.fixture
def A(monkeypatch):
    monkeypatch.setenv("NO_ALBUMENTATIONS_UPDATE", "1")
    return pytest.importorskip("albumentations")


@pytest.mark.parametrize("picture", [tv_tensors.Image(TENSOR), TENSOR, Image.fromarray(RGB)])
def test_torchvision_changes_the_picture_alone(picture):
    target = {
        "boxes": tv_tensors.BoundingBoxes([[1, 2, 30, 40]], format="XYXY", canvas_size=(48, 64)),
        "masks": tv_tensors.Mask(torch.ones(1, 48, 64, dtype=torch.uint8)),
        "labels": torch.tensor([3]),
        "name": "street",
    }
    seen, kept = v2.Compose([FOG.torchvision(p=1)])(picture, target)
    assert type(seen) is type(picture) and not np.array_equal(seen, picture)
    assert all(kept[key] is value for key, value in target.items())
    assert FOG.torchvision(p=0)(picture) is picture


def test_the_frames_of_a_clip_share_their_weather_and_the_pictures_of_a_batch_do_not():
    clips = FOG.torchvision(p=1)(tv_tensors.Video(TENSOR.expand(2, 3, -1, -1, -1)))
    assert isinstance(clips, tv_tensors.Video) and len(clips.flatten(0, 1).unique(dim=0)) == 2
    assert torch.equal(clips[:, 0], clips[:, 2])
    assert len(FOG.torchvision(p=1)(TENSOR.expand(3, -1, -1, -1)).unique(dim=0)) == 3


def test_torchvision_takes_depth_from_the_sample():
    def foggy(transform, picture, metres):
        torch.manual_seed(0)
        return transform(tv_tensors.Image(picture), {"lidar": tv_tensors.Mask(metres)})[0]

    fog = FOG.torchvision(p=1, depth="lidar")
    flipped = foggy(v2.Compose([v2.Lambda(v2.functional.hflip), fog]), TENSOR, METRES)
    assert torch.equal(flipped, foggy(fog, TENSOR.flip(2), METRES[:, ::-1].copy()))
    assert not torch.equal(flipped, foggy(fog, TENSOR.flip(2), METRES))
    with pytest.raises(clearway.ClearwayError, match="0 keys 'lidar'"):
        fog(TENSOR)
    for sample in ({"lidar": torch.from_numpy(METRES), "image": TENSOR}, (RGB, {"lidar": METRES})):
        with pytest.raises(clearway.ClearwayError, match="ToImage"):
            fog(sample)


def test_albumentations_changes_the_picture_alone_and_replays_on_its_depth(A):
    pipeline = A.ReplayCompose(
        [A.NoOp(), FOG.albumentations(p=1, depth="lidar")],
        bbox_params=A.BboxParams("pascal_voc", label_fields=["labels"]),
        additional_targets={"lidar": "mask"},
    )
    rest = {"mask": RGB[..., 0], "bboxes": [[8, 12, 32, 36]], "labels": [3], "lidar": METRES}
    result = pipeline(image=RGB, **rest)
    assert all(np.array_equal(result[key], value) for key, value in rest.items())
    seed = result["replay"]["transforms"][1]["params"]["seed"]
    assert np.array_equal(result["image"], FOG(RGB, seed=seed, depth=METRES))
    again = A.ReplayCompose.replay(result["replay"], image=RGB, **rest | {"lidar": METRES[::-1]})
    assert np.array_equal(again["image"], FOG(RGB, seed=seed, depth=METRES[::-1]))


def test_an_albumentations_pipeline_can_be_saved(A, tmp_path):
    pipeline = A.Compose([clearway.simulator("night", 0.3).albumentations(p=0.9)], seed=1)
    A.save(pipeline, tmp_path / "pipeline.json")
    loaded = A.load(tmp_path / "pipeline.json")
    loaded.set_random_seed(1)
    assert np.array_equal(loaded(image=RGB)["image"], pipeline(image=RGB)["image"])


class Copies:
    def __init__(self, transform):
        self.transform = pickle.loads(pickle.dumps(transform))

    def __len__(self):
        return 12

    def __getitem__(self, _):
        if isinstance(self.transform, v2.Transform):
            return self.transform(TENSOR).permute(1, 2, 0)
        return self.transform(image=RGB)["image"]


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
@pytest.mark.parametrize("library", ["torchvision", "albumentations"])
def test_workers_and_epochs_draw_differently_and_a_seed_repeats_them(library, A):
    def two_epochs():
        fog = getattr(FOG, library)()
        copies = Copies(fog if library == "torchvision" else A.Compose([fog], seed=1))
        seeded = torch.Generator().manual_seed(0)
        loader = DataLoader(
            copies, 6, num_workers=2, multiprocessing_context="fork", generator=seeded
        )
        return torch.stack([*loader, *loader])

    seen = two_epochs()
    foggy = (seen != torch.from_numpy(RGB)).flatten(2).any(2)
    assert len(seen[foggy].unique(dim=0)) == foggy.sum() > 6
    assert len(foggy.unique(dim=0)) > 2  # Nor is the coin the same for each.
    assert torch.equal(two_epochs(), seen)


@pytest.mark.slow
@pytest.mark.parametrize("start", ["forkserver", "spawn"])
def test_a_fresh_process_can_run_a_transform(start):
    fog = FOG.torchvision(p=1)
    loader = DataLoader(
        [TENSOR] * 2, None, num_workers=1, collate_fn=fog, multiprocessing_context=start
    )
    assert len(torch.stack([TENSOR, *loader]).unique(dim=0)) == 3
