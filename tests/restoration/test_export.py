import os
import re
import subprocess
import sys

import numpy as np
import onnx
import pytest
import torch
from PIL import Image
from skimage import data

from clearway import ClearwayError
from clearway.restoration.export import check_onnx, export_onnx
from clearway.restoration.restorer import Restorer
from clearway_models.networks import NETWORKS
from clearway_models.weights import Weights
from support import ROOT, assert_refused, clearway, random_weights, result_of


class Branching(torch.nn.Module):
    """Its result depends on the pixels in a way that no graph can hold."""

    def forward(self, image):
        return image * 0.5 if image.mean() > 0.5 else image


def visible_weights(name):
    weights = random_weights(name)
    if name == "dadfnet":  # Untrained, its output is nearly all clamped to black.
        weights.state["decode_full.4.bias"].fill_(0.5)
    return weights


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("onnx")
    (folder / "weights.safetensors").write_bytes(visible_weights("default").to_bytes())
    model = folder / "default.onnx"
    return model, result_of("export", "--model", folder / "weights.safetensors", "-o", model)


@pytest.mark.parametrize("name", NETWORKS)
def test_the_documented_script_matches_restore_without_clearway(name, exported, tmp_path):
    weights = visible_weights(name)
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
    assert {each.name for each in path.parent.iterdir()} == {path.name, "weights.safetensors"}
    assert str(ROOT).encode() not in path.read_bytes()


def test_the_check_rejects_a_model_that_differs(exported):
    with pytest.raises(ClearwayError, match="grey levels from PyTorch"):
        check_onnx(exported[0].read_bytes(), random_weights("default", seed=1).build())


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
    assert_refused(clearway("export", "--model", weights, "-o", path), path, "--overwrite")
    with pytest.raises(ClearwayError, match=r"must end in \.onnx"):
        export_onnx(random_weights("default"), str(weights), overwrite=True)
    assert path.read_bytes() == before
