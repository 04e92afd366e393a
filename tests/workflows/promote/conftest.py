import itertools

import pytest

from clearway.registry.client import connect, experiment_id
from clearway.registry.versions import register
from clearway.restoration import loading
from evaluation.samples import VEIL, shift_weights, write_pairs

NUMBERS = itertools.count()


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """One registry for all these tests, since creating its database takes seconds."""
    folder = tmp_path_factory.getbasetemp() / "promotion-home"
    monkeypatch.setenv("CLEARWAY_HOME", str(folder))
    return folder


@pytest.fixture(autouse=True)
def shipped(tmp_path, monkeypatch):
    """Puts a model of known merit in the shipped one's place: by default, 3 levels off the veil."""
    path = tmp_path / "shipped.safetensors"
    monkeypatch.setitem(loading.SHIPPED_WEIGHTS, "default", path)

    def ship(levels):
        path.write_bytes(shift_weights(levels, careful=True))

    ship(3)
    return ship


@pytest.fixture
def name():
    return f"camera-{next(NUMBERS)}"


@pytest.fixture
def version(name):
    """Registers a model that takes `levels` off a veil of 40: the nearer to 40, the better."""

    def register_shift(levels, careful=True):
        client = connect()
        run_id = client.create_run(experiment_id(client)).info.run_id
        return register(name, shift_weights(levels, careful), run_id)

    return register_shift


@pytest.fixture
def pairs(tmp_path):
    return write_pairs(tmp_path / "pairs", veils=(VEIL,) * 5)
