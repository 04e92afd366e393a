"""Models and hardware that fail, and weights that ask for too much."""

import json
import sys
from pathlib import Path

import pytest
import safetensors.torch
import torch

from clearway import ClearwayError, load
from clearway.restoration.restorer import Restorer
from clearway.runtime import devices, memory
from clearway.runtime.devices import choose_device
from clearway.workflows.restore.job import restore_files
from clearway.workflows.restore.plan import plan_restore
from clearway_models.networks import NAMED_VARIABLE, NETWORKS, ImportedNetwork
from clearway_models.weights import Weights
from support import photo_folder, random_weights, scene


class Applies(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.forward = function


@pytest.mark.parametrize("value", [torch.nan, torch.inf])
@pytest.mark.parametrize("tile", [None, 32])
def test_one_value_that_is_not_finite_is_an_error(value, tile):
    def spoil(image):
        spoilt = image.clone()
        spoilt[0, 0, 3, 3] = value
        return spoilt

    with pytest.raises(ClearwayError, match="not finite"):
        Restorer(ImportedNetwork(Applies(spoil)), "cpu", tile).restore(scene(0, 80, 80), 0.5)


def test_a_photo_that_runs_out_of_memory_costs_no_other(tmp_path):
    def greedy(image):
        return torch.empty(2**60, dtype=torch.uint8) if image.shape[3] == 64 else image

    plan = plan_restore([str(photo_folder(tmp_path / "in", 3))], str(tmp_path / "out"))
    outcomes = restore_files(Restorer(ImportedNetwork(Applies(greedy)), "cpu"), plan.tasks, 1)
    first, *rest = (outcome.failure for outcome in outcomes)
    assert "p0.png: there is not enough memory" in first
    assert rest == [None, None]


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine where CUDA fails")
def test_a_gpu_that_is_listed_but_runs_nothing_is_passed_over(monkeypatch, capfd):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert choose_device(None).type == "cpu"
    assert "the GPU does not work" in capfd.readouterr().err
    with pytest.raises(ClearwayError, match="'cuda' does not work"):
        choose_device("cuda")


def test_apples_gpu_is_offered_where_there_is_one(monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(devices, "fault_of", lambda _: None)
    assert choose_device("mps").type == "mps"
    with pytest.raises(ClearwayError, match=r"choose from: .*mps"):
        choose_device("gpu")


def test_glibc_is_not_looked_for_on_windows(monkeypatch):
    opened = []
    monkeypatch.setattr(memory.ctypes, "CDLL", opened.append)
    with monkeypatch.context() as windows:
        windows.setattr(sys, "platform", "win32")
        memory.release_freed_memory()
        memory.reuse_freed_memory()
    assert not opened


@pytest.fixture
def theirs(tmp_path, monkeypatch):
    """Weights of a network whose module nothing has imported, and the name of that network."""
    module = f"net_{tmp_path.name}"
    source = "import torch\nclass Net(torch.nn.Conv2d):\n def __init__(s): super().__init__(3,3,1)"
    (tmp_path / f"{module}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv(NAMED_VARIABLE, "")
    state = ImportedNetwork(torch.nn.Conv2d(3, 3, 1)).state_dict()
    (tmp_path / "net.safetensors").write_bytes(Weights(f"{module}:Net", {}, state).to_bytes())
    return str(tmp_path / "net.safetensors"), f"{module}:Net"


@pytest.mark.parametrize("way", ["option", "variable", "argument", "recipe"])
def test_weights_import_only_what_the_user_names(theirs, way, restore, monkeypatch):
    file, name = theirs
    with pytest.raises(ClearwayError, match=f"pass --network {name}"):
        load(file)
    assert name.partition(":")[0] not in sys.modules
    if way == "variable":
        monkeypatch.setenv(NAMED_VARIABLE, f"other:Net,{name}")
    elif way == "argument":
        load(file, network=name)
    elif way == "recipe":
        from clearway.config.recipes import load_config

        load_config(None, [f"network.name={name}"])
    options = ["--network", name] if way == "option" else []
    assert restore(photo_folder(Path("in"), 1), "-o", "out", *options, model=file)["restored"] == 1


@pytest.mark.parametrize(
    "options", [{"width": 20_000}, {"blocks": 10**9}, {"width": 1, "blocks": 10**9}]
)
def test_options_cannot_ask_for_more_than_the_file_holds(options):
    with pytest.raises(ClearwayError, match="far more weights than the file holds"):
        Weights("default", options, random_weights("default").state).build()


@pytest.mark.parametrize("name", NETWORKS)
def test_building_leaves_the_callers_random_numbers_alone(name):
    weights = random_weights(name)
    before = torch.get_rng_state()
    weights.build()
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize(
    "header",
    [
        pytest.param("[" * 100_000, id="deep"),
        "[]",
        json.dumps({"format": "weights"}),
        json.dumps({"format": "weights", "version": 1, "network": 3, "options": []}),
    ],
)
def test_a_bad_header_is_named(header):
    with pytest.raises(ClearwayError, match=r"^odd\.safetensors: "):
        Weights.from_bytes(safetensors.torch.save({}, {"clearway": header}), "odd.safetensors")
