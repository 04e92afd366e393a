"""Other people's networks: described PyTorch weights, and ONNX files."""

import argparse
import pickle
import sys

import numpy as np
import onnx
import pytest
import torch
import yaml
from onnx import TensorProto, helper, numpy_helper
from safetensors.torch import save_file
from torch import nn
from torch.nn import functional as F

import clearway
from clearway import ClearwayError
from clearway.restoration.restorer import Restorer
from clearway.serving.models import Model
from clearway.serving.settings import read_settings
from evaluation.samples import psnr_of, run, run_json, scores, write_pairs
from support import assert_refused, scene

NETWORK = f"{__name__}:build"
PHOTO = scene(0, 37, 50)


class Rival(nn.Module):
    """Needs sides that 4 divides, and pools over the whole picture."""

    def __init__(self, width, several):
        super().__init__()
        self.down, self.norm = nn.Conv2d(3, width, 4, 4), nn.BatchNorm2d(width)
        self.up, self.several = nn.ConvTranspose2d(width, 3, 4, 4), several

    def forward(self, image):
        result = image + self.up(self.norm(self.down(image))) - image.mean((2, 3), keepdim=True)
        return (image, result) if self.several else result


def build(width=4, several=False):
    return Rival(width, several)


def rival(seed=0, width=4):
    torch.manual_seed(seed)
    network = build(width).eval()
    network.norm.running_mean.normal_()
    return network


def by_its_own_script(network, photo, before=lambda x: 2 * x - 1, after=lambda y: y / 2 + 0.5):
    height, width = photo.shape[:2]
    image = torch.from_numpy(photo).permute(2, 0, 1)[None] / 255
    with torch.no_grad():
        result = after(network(F.pad(before(image), (0, -width % 4, 0, -height % 4), "reflect")))
    return (result[0, :, :height, :width].clamp(0, 1) * 255).round().permute(1, 2, 0).numpy()


def describe(path, **keys):
    path.write_text(yaml.safe_dump({k: v for k, v in keys.items() if v is not None}))
    return str(path)


@pytest.fixture
def described(tmp_path):
    def write(checkpoint=None, **keys):
        torch.save(checkpoint or rival().state_dict(), tmp_path / "rival.pth")
        usual = {"weights": "rival.pth", "network": NETWORK, "input_range": [-1, 1], "multiple": 4}
        return describe(tmp_path / "rival.yaml", **usual | keys)

    return write


def load(model):
    return clearway.load(model, "cpu", network=NETWORK)


def assert_alike(first, second):
    assert np.abs(first.astype(int) - second).max() <= 1


def prefixed(prefix, state):
    return {prefix + key: value for key, value in state.items()}


@pytest.mark.parametrize(
    "wrap",
    [
        lambda state: state,
        lambda state: prefixed("module._orig_mod.", state) | {"module.total_ops": torch.ones(1)},
        lambda state: {"params": state, "params_ema": state},
        lambda state: {"state_dict": prefixed("net.", state) | {"loss.vgg.weight": torch.ones(2)}},
        lambda state: {"model": state, "psnr": np.float64(30), "args": argparse.Namespace(lr=1)},
    ],
    ids=["plain", "parallel", "basicsr", "lightning", "notes"],
)
def test_a_checkpoint_gives_what_its_own_script_does(described, wrap):
    restored = load(described(wrap(rival().state_dict()))).restore(PHOTO)
    assert_alike(restored, by_its_own_script(rival(), PHOTO))


def test_safetensors_with_normalised_bgr_input_and_several_outputs(described, tmp_path):
    save_file(rival().state_dict(), tmp_path / "rival.safetensors")
    stated = {"input_range": [0, 255], "mean": [100, 110, 120], "std": [200, 250, 300]}
    mean, std = (torch.tensor(stated[key]).view(3, 1, 1) for key in ("mean", "std"))
    stated |= {"output_range": [-1, 1], "channels": "bgr", "options": {"several": True}}
    model = described(weights="rival.safetensors", output=1, **stated)
    expected = by_its_own_script(
        rival(), PHOTO, lambda x: (255 * x.flip(1) - mean) / std, lambda y: y.flip(1) / 2 + 0.5
    )
    assert_alike(load(model).restore(PHOTO), expected)


def test_a_large_picture_is_tiled_only_on_request(described):
    photo = scene(1, 90, 130)
    expected = by_its_own_script(rival(), photo)
    assert_alike(Restorer(load(described()).network, "cpu", tile=32).restore(photo), expected)
    assert np.abs(load(described(tile=48)).restore(photo) - expected).mean() > 1


def test_two_sets_of_weights_need_a_choice(described):
    both = {"params": rival(0).state_dict(), "params_ema": rival(1).state_dict()}
    with pytest.raises(ClearwayError, match=r"rival\.pth: ambiguous: params and params_ema"):
        load(described(both))
    restored = load(described(both, entry="params_ema")).restore(PHOTO)
    assert_alike(restored, by_its_own_script(rival(1), PHOTO))


@pytest.mark.parametrize(
    ("checkpoint", "keys", "message"),
    [
        (None, {"input_range": None}, "rival.yaml: input_range: state"),
        (None, {"multiple": None}, "fails at 50x37.*`multiple`"),
        (None, {"output_range": [100, 101]}, "far outside"),
        (None, {"mean": [0.5] * 3}, "state the output_range"),
        (None, {"multipel": 4}, "did you mean 'multiple'"),
        (None, {"network": None}, "need `network"),
        (None, {"options": {"several": True}}, "gives 2 outputs"),
        (rival(width=5).state_dict(), {}, "shapes differ in down.weight"),
        (rival().state_dict() | {"deeper.bias": torch.ones(1)}, {}, "has no deeper.bias"),
        (rival().down.state_dict(prefix="down."), {}, "lacks norm.weight"),
        (nn.Conv2d(3, 3, 1), {}, r"rival.pth: holds torch.nn.*state_dict\(\)"),
    ],
)
def test_what_is_unstated_or_does_not_fit_is_refused(described, checkpoint, keys, message):
    with pytest.raises(ClearwayError, match=message):
        load(described(checkpoint, **keys)).restore(PHOTO)


def test_bare_weights_are_answered_with_what_to_state(described, tmp_path):
    described()
    save_file(rival().state_dict(), tmp_path / "rival.safetensors")
    for name in ("rival.pth", "rival.safetensors"):
        with pytest.raises(ClearwayError, match=f"{name}.*yaml.*input_range"):
            load(str(tmp_path / name))


def test_a_description_imports_nothing_that_the_user_has_not_named(
    described, monkeypatch, tmp_path
):
    (tmp_path / "unnamed.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ClearwayError, match="pass --network unnamed:Net"):
        load(described(network="unnamed:Net"))
    assert "unnamed" not in sys.modules


def write_onnx(path, shape=("n", 3, "h", "w"), levels=30, location=None):
    """Subtracts `levels` from values of 0 to 255."""
    shift = numpy_helper.from_array(np.full(1, levels, np.float32), "shift")
    if location:
        (path.parent / location).write_bytes(shift.raw_data)
        onnx.external_data_helper.set_external_data(shift, location)
        shift.ClearField("raw_data")
    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)] for name in "xy"]
    graph = helper.make_graph([helper.make_node("Sub", ["x", "shift"], "y")], "g", *ends, [shift])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=10)
    path.write_bytes(model.SerializeToString())
    return describe(path.with_suffix(".yaml"), weights=path.name, input_range=[0, 255])


@pytest.mark.parametrize("shape", [("n", 3, "h", "w"), (1, 3, 16, 24), (2, 128, 40, 3)])
def test_onnx_of_free_or_fixed_size_restores_any_size(tmp_path, shape):
    restorer = load(write_onnx(tmp_path / "m.onnx", shape, location="m.onnx.data"))
    sent = Restorer(pickle.loads(pickle.dumps(restorer.network)), "cpu")  # As to another node.
    for photo in (PHOTO, PHOTO[:1, :1]):
        assert (sent.restore(photo) == photo.clip(30) - 30).all()


def test_onnx_needs_its_range_and_stays_in_its_folder(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/link").symlink_to(tmp_path / "outside")
    for location in ("../outside", str(tmp_path / "outside"), "link"):
        with pytest.raises(ClearwayError, match="leads out of its folder"):
            load(write_onnx(tmp_path / "in/m.onnx", location=location))
    write_onnx(path := tmp_path / "m.onnx")
    with pytest.raises(ClearwayError, match=r"m\.onnx.*input_range"):
        load(str(path))
    path.write_bytes(path.read_bytes()[:30])
    with pytest.raises(ClearwayError, match=r"m\.onnx: not an ONNX model"):
        load(str(path))


def test_several_are_compared_served_and_told_apart_by_receipts(described, tmp_path, monkeypatch):
    monkeypatch.setenv("CLEARWAY_NETWORKS", "")  # So that what --network adds is undone.
    pairs, shift = write_pairs(tmp_path / "pairs"), write_onnx(tmp_path / "m.onnx")
    models = ("--model", described(), "--model", shift, "--network", NETWORK)
    rows = scores("--pairs", pairs, *models)["rows"]
    assert rows[1]["scores"]["psnr"]["value"] < rows[2]["scores"]["psnr"]["value"]
    assert rows[2]["scores"]["psnr"]["value"] == pytest.approx(psnr_of(10))

    (tmp_path / "cameras.yaml").write_text("model: m.yaml")
    served = Model(read_settings(str(tmp_path / "cameras.yaml")).model, "cpu")
    served.load()
    assert (served.current.restorer.restore(PHOTO) == PHOTO.clip(30) - 30).all()

    again = ("restore", pairs / "hazy", "-o", tmp_path / "out", "--model", shift, "--skip-existing")
    assert [run_json(*again)["restored"] for _ in range(2)] == [3, 0]
    write_onnx(tmp_path / "m.onnx", levels=20)
    assert_refused(run(*again), "0.png")
    assert_refused(run("export", "--model", shift, "-o", tmp_path / "x.onnx"), "Clearway's own")
