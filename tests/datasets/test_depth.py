import h5py
import numpy as np
import pytest
import torch
from PIL import Image

from clearway import ClearwayError
from clearway.config.recipes import load_config
from clearway.datasets.building import build_dataset, plan_dataset
from clearway.datasets.shards import read_samples
from support import photo_folder

METRES = np.tile(np.geomspace(100, 2, 48)[:, None], (1, 64))  # Far at the top.


def build(folder, *overrides, maps=True):
    photos = photo_folder(folder / "photos", 1)
    config = load_config("dadfnet", overrides)
    plan = plan_dataset(config, str(photos), str(folder / "maps") if maps else None, None)
    manifest = build_dataset(plan)
    depth = next(read_samples(plan.uri, "train", ["depth"])).images["depth"][..., 0] / 1000
    return manifest.origin.depth, depth


def save(folder, name, values):
    path = folder / "maps" / name
    path.parent.mkdir(exist_ok=True)
    if path.suffix == ".npy":
        np.save(path, values)
    elif path.suffix == ".mat":
        with h5py.File(path, "w", userblock_size=512) as file:
            file["depth"] = values.T
    else:
        Image.fromarray(values).save(path)


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("p0.npy", METRES, "depth"),
        ("p0.npy", METRES[None] / 100, "depth"),
        ("p0.png", (METRES * 256).astype(np.uint16), "depth"),
        ("p0.png", np.where(np.arange(64) == 9, 0, METRES * 256).astype(np.uint16), "depth"),
        ("p0.npy", 40 / METRES + 3, "disparity"),
    ],
)
def test_every_unit_and_kind_gives_the_same_depth(tmp_path, name, values, kind):
    save(tmp_path, name, values)
    source, depth = build(tmp_path, f"depth.kind={kind}")
    nearness = (1 / METRES - 1 / 100) / (1 / 2 - 1 / 100)
    np.testing.assert_allclose(depth, 1 / (1 / 8.7 + nearness * (1 / 1.3 - 1 / 8.7)), atol=0.05)
    assert (source.source, source.kind) == ("maps", kind)


def test_reside_maps_are_transposed_and_keep_their_scale(tmp_path):
    values = np.random.default_rng(0).uniform(2, 6, (48, 64))
    save(tmp_path, "p0.mat", values)
    np.testing.assert_allclose(build(tmp_path)[1], values, atol=1e-3)


@pytest.mark.parametrize(
    ("name", "values", "cause"),
    [
        ("other.npy", METRES, "no depth map for p0.png"),
        ("p0.npy", METRES.T, "p0.npy: the depth map is 48x64"),
        ("p0.npy", np.ones((48, 64, 2)), "p0.npy: .*two dimensions"),
        ("p0.npy", 0 * METRES, "p0.npy: holds no usable depth"),
        ("p0.npy", np.array([{}]), "p0.npy: cannot read"),
        ("p0.mat", METRES, "p0.mat: .*off RESIDE's scale"),
        ("p0.png", np.full((48, 64, 3), (9, 80, 200), np.uint8), "p0.png: .*in colour"),
    ],
)
def test_a_wrong_map_is_named(tmp_path, name, values, cause):
    save(tmp_path, name, values)
    with pytest.raises(ClearwayError, match=cause):
        build(tmp_path)


@pytest.mark.parametrize("sky", [0, 10])
def test_disparity_is_not_taken_for_depth(tmp_path, sky, capsys):
    disparity = (500 / METRES).astype(np.uint8)
    disparity[:sky] = 0
    save(tmp_path, "p0.png", disparity)
    with pytest.raises(ClearwayError, match=r"look like disparity.*Set depth\.kind=disparity"):
        build(tmp_path)
    depth = build(tmp_path, "depth.kind=disparity")[1]
    assert depth[0].mean() > depth[-1].mean() and "look like" not in capsys.readouterr().err


@pytest.mark.parametrize(("values", "kind"), [(METRES[::-1], "depth"), (METRES, "disparity")])
def test_a_stated_kind_is_obeyed_and_doubted(tmp_path, values, kind, capsys):
    save(tmp_path, "p0.npy", values)
    depth = build(tmp_path, f"depth.kind={kind}")[1]
    assert depth[0].mean() < depth[-1].mean() and "look like" in capsys.readouterr().err


def test_no_map_gives_a_depth_of_zero(tmp_path):
    save(tmp_path, "p0.mat", np.where(np.arange(64) == 9, 0, METRES / 20))
    assert build(tmp_path)[1].min() == 0.5


def test_a_depth_model_is_read_as_disparity_and_named_in_the_manifest(tmp_path):
    import transformers

    torch.manual_seed(0)
    backbone = transformers.Dinov2Config(
        hidden_size=16, num_hidden_layers=4, num_attention_heads=2, image_size=56,
        out_indices=[1, 2, 3, 4], reshape_hidden_states=False,
    )  # fmt: skip
    config = transformers.DepthAnythingConfig(
        backbone_config=backbone, reassemble_hidden_size=16, neck_hidden_sizes=[8] * 4,
        fusion_hidden_size=8, head_hidden_size=8, initializer_range=0.2,
    )  # fmt: skip
    model = transformers.DepthAnythingForDepthEstimation(config).eval()
    model.head.conv3.weight.data.abs_()
    processor = transformers.DPTImageProcessor(size={"height": 56, "width": 56})
    for part in (model, processor):
        part.save_pretrained(tmp_path / "tiny")

    source, depth = build(tmp_path, f"depth.model={tmp_path / 'tiny'}", maps=False)
    assert (source.source, source.model) == ("model", str(tmp_path / "tiny"))
    photo = Image.open(tmp_path / "photos/p0.png")
    raw = model(**processor(images=photo, return_tensors="pt")).predicted_depth[0].detach().numpy()
    disparity = np.array(Image.fromarray(raw).resize(photo.size, Image.BILINEAR))
    assert np.corrcoef(disparity.ravel(), 1 / depth.ravel())[0, 1] > 0.95


def test_the_prior_never_stands_in_for_a_model_that_is_missing(tmp_path):
    with pytest.raises(ClearwayError, match=r"depth\.model: .*: cannot load it as a depth model"):
        build(tmp_path, f"depth.model={tmp_path}", maps=False)
