import json
import os
import re
import subprocess
import sys

import cv2
import numpy as np
import onnx
import pytest
import torch
from PIL import Image
from skimage import data
from typer.testing import CliRunner

from clearway import ClearwayError
from clearway.cli.app import build_app
from clearway.registry.resolve import load_model
from clearway.restoration.export import check_onnx, export_onnx, in_precision
from clearway.restoration.loading import load_restorer, read_weights
from clearway.restoration.onnx_graph import Interface
from clearway.restoration.restorer import Restorer
from clearway.runtime.timing import Size
from clearway_models.networks import NETWORKS
from clearway_models.weights import Weights
from support import ROOT, assert_refused, clearway, random_weights

EDGE = Interface(Size(960, 540), uint8=True)
# Before one is added, see that TensorRT's ONNX parser lists it too.
PORTABLE = set(
    """
    Abs Add AveragePool Cast Clip Concat Conv DepthToSpace Div Erf Exp Expand Gather Gemm
    Identity LayerNormalization Log MatMul Max Min Mul Pad Pow Range Reciprocal ReduceMax
    ReduceMean ReduceMin ReduceSum Relu Reshape Resize Shape Sigmoid Sign Slice Softmax Split
    Sqrt Squeeze Sub Transpose Unsqueeze
    """.split()  # noqa: SIM905
)


class Branching(torch.nn.Module):
    """Its result depends on the pixels in a way that no graph can hold."""

    def forward(self, image):
        return image * 0.5 if image.mean() > 0.5 else image


def visible_weights(name):
    weights = random_weights(name)
    if name == "dadfnet":  # Untrained, its output is nearly all clamped to black.
        weights.state["decode_full.4.bias"].fill_(0.5)
    return weights


def export(path, *options):
    """The command, in this process."""
    done = CliRunner().invoke(build_app(), ["export", "-o", str(path), *options, "--json"])
    assert done.exit_code == 0, done.exception
    return json.loads(done.stdout)


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """The shipped model, as the command writes it by default."""
    model = tmp_path_factory.mktemp("onnx") / "default.onnx"
    return model, export(model)


@pytest.fixture(scope="module")
def for_the_edge(tmp_path_factory):
    model = tmp_path_factory.mktemp("edge") / "edge.onnx"
    export(model, "--size", str(EDGE.size), "--uint8")
    return model


def runner(runtime, path):
    if runtime == "opencv":
        network = cv2.dnn.readNetFromONNX(str(path))
        return lambda image: (network.setInput(image), network.forward())[1]
    sys.modules.setdefault("openvino_telemetry", None)  # Even if someone has installed it.
    openvino = pytest.importorskip("openvino", reason="run `sh .ci/services`")
    model = openvino.compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return lambda image: model(image)[0]


def hazy_photo(width, height):
    return cv2.resize(data.coffee(), (width, height)) // 2 + 90


@pytest.mark.parametrize("runtime", ["opencv", "openvino"])
def test_other_runtimes_are_within_a_grey_level_on_each_path(runtime, exported):
    run, restore = runner(runtime, exported[0]), load_restorer("default", "cpu").restore
    dark = cv2.resize(data.astronaut(), (1001, 563)) // 8
    for photo in (data.rocket(), hazy_photo(61, 97), dark, hazy_photo(1921, 1083)):
        unit = photo / np.float32(255)
        result = run(unit.transpose(2, 0, 1)[None].copy())[0].transpose(1, 2, 0)
        assert 255 * np.abs(result - restore(unit)).max() <= 1


@pytest.mark.parametrize("runtime", ["opencv", "openvino"])
@pytest.mark.parametrize(("precision", "psnr"), [("fp32", 60), ("fp16", 50), ("int8", 40)])
def test_a_fixed_size_in_uint8_runs_at_each_precision(runtime, precision, psnr, edge_files):
    photo = hazy_photo(*EDGE.size)
    (result,) = runner(runtime, edge_files[precision])(photo[None])
    assert result.dtype == np.uint8
    assert cv2.PSNR(result, load_restorer("default", "cpu").restore(photo)) > psnr


@pytest.fixture(scope="module")
def edge_files(for_the_edge):
    files, network = {"fp32": for_the_edge}, read_weights("default").build()
    for precision in ("fp16", "int8"):
        model = in_precision(onnx.load(for_the_edge), EDGE, precision).SerializeToString()
        check_onnx(model, network, EDGE, precision)
        files[precision] = for_the_edge.with_stem(precision)
        files[precision].write_bytes(model)
    return files


def test_an_export_is_a_model_with_nothing_stated(exported, for_the_edge):
    shipped, free, fixed = (load_model(m, "cpu") for m in ("default", exported[0], for_the_edge))
    small, exact = hazy_photo(200, 300), hazy_photo(*EDGE.size)
    for model, photo, least in [(free, small, 60), (fixed, exact, 60), (fixed, small, 35)]:
        assert cv2.PSNR(model.restore(photo), shipped.restore(photo)) > least


def test_lower_precision_makes_a_smaller_file(edge_files):
    sizes = {precision: path.stat().st_size for precision, path in edge_files.items()}
    assert sizes["fp16"] < 0.55 * sizes["fp32"] and sizes["int8"] < 0.8 * sizes["fp32"]


def test_the_graph_keeps_to_portable_operators(exported):
    nodes = onnx.load(exported[0]).graph.node
    assert {node.op_type for node in nodes} <= PORTABLE
    assert not any(each.name == "antialias" and each.i for n in nodes for each in n.attribute)


@pytest.mark.parametrize("name", NETWORKS)
def test_the_documented_script_matches_restore_without_clearway(name, exported, tmp_path):
    weights = read_weights(name) if name == "default" else visible_weights(name)
    if name == "default":
        (tmp_path / "clearway.onnx").symlink_to(exported[0])
    else:
        export_onnx(weights, str(tmp_path / "clearway.onnx"))
    hazy = data.coffee()[:203, :311] // 2 + 90
    Image.fromarray(hazy).save(tmp_path / "hazy.png")
    scripts = re.findall(r"```python\n(.*?)```", (ROOT / "docs/deployment.md").read_text(), re.S)
    script = next(each for each in scripts if "onnxruntime" in each)
    without = "import sys; sys.modules.update(clearway=None, clearway_models=None, torch=None)\n"
    quiet = {**os.environ, "ORT_DISABLE_TELEMETRY": "1"}
    subprocess.run([sys.executable, "-c", without + script], cwd=tmp_path, env=quiet, check=True)

    result = np.asarray(Image.open(tmp_path / "clear.png")).astype(int)
    assert np.abs(result - Restorer(weights.build(), "cpu").restore(hazy)).max() <= 1
    assert np.abs(result - hazy).max() > 1


def test_the_command_writes_one_file_with_free_axes(exported):
    path, result = exported
    graph = onnx.load(path).graph
    for value in (*graph.input, *graph.output):
        axes = [axis.dim_param or axis.dim_value for axis in value.type.tensor_type.shape.dim]
        assert axes == ["batch", 3, "height", "width"]
    assert result["max_difference"] <= 1
    assert {each.name for each in path.parent.iterdir()} == {path.name}
    assert str(ROOT).encode() not in path.read_bytes()


def test_the_check_rejects_a_model_that_differs(exported):
    with pytest.raises(ClearwayError, match="grey levels from PyTorch"):
        check_onnx(exported[0].read_bytes(), random_weights("default").build(), Interface())


def test_a_network_that_cannot_be_exported_is_named(tmp_path, monkeypatch):
    name = f"{__name__}:Branching"
    monkeypatch.setenv("CLEARWAY_NETWORKS", name)
    with pytest.raises(ClearwayError, match="Branching' cannot be exported"):
        export_onnx(Weights(name, {}, {}), str(tmp_path / "model.onnx"))
    assert not (tmp_path / "model.onnx").exists()


def test_other_files_are_left_alone(exported):
    path, _ = exported
    weights = path.with_name("weights.safetensors")
    before = path.read_bytes()
    assert_refused(clearway("export", "-o", path), path, "--overwrite")
    with pytest.raises(ClearwayError, match=r"must end in \.onnx"):
        export_onnx(random_weights("default"), str(weights), overwrite=True)
    assert path.read_bytes() == before
