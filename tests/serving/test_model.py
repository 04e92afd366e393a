import base64
import io
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import mlflow.pyfunc
import numpy as np
import pytest
import requests
from mlflow import MlflowClient
from PIL import Image
from skimage import data

from clearway import ClearwayError
from clearway.registry.versions import WEIGHTS_ARTIFACT, save_pyfunc
from clearway.restoration.restorer import Restorer
from clearway.serving import model as pyfunc_request
from support import random_weights

WEIGHTS = random_weights("default")
WEIGHTS.state["curve.bias"].add_(0.3)  # So that every picture plainly changes.
HAZY = data.coffee()[:45, :67] // 2 + 90
# What the first release stored in each model. Such models must load for ever: never edit this.
FIRST_STORED_CODE = """
from mlflow.models import set_model
from clearway.serving import ServedModel
set_model(ServedModel())
"""


def encoded(picture, format="PNG"):
    file = io.BytesIO()
    (picture if isinstance(picture, Image.Image) else Image.fromarray(picture)).save(file, format)
    return base64.b64encode(file.getvalue()).decode()


def opened(text):
    return Image.open(io.BytesIO(base64.b64decode(text)))


def assert_restored(result, picture, strength=1.0):
    expected = Restorer(WEIGHTS.build(), "cpu").restore(picture, strength)
    assert np.abs(np.asarray(result, int) - expected).max() <= 1
    assert np.abs(expected.astype(int) - picture).max() > 2


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pyfunc") / "model"
    save_pyfunc(folder, WEIGHTS.to_bytes())
    return folder


@pytest.fixture(scope="module")
def model(folder):
    return mlflow.pyfunc.load_model(str(folder))


@pytest.fixture(scope="module")
def post(folder):
    """Sends JSON to a registered version under `mlflow models serve`."""
    store = f"sqlite:///{folder.parent / 'mlflow.db'}"
    client = MlflowClient(store, store)
    client.create_registered_model("served")
    client.create_model_version("served", str(folder))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    tools = Path(sys.executable).parent
    command = f"models serve -m models:/served/1 --env-manager local -h 127.0.0.1 -p {port}"
    server = subprocess.Popen(
        [sys.executable, "-m", "mlflow", *command.split()],
        env={**os.environ, "MLFLOW_TRACKING_URI": store, "PATH": f"{tools}:{os.environ['PATH']}"},
        cwd=folder.parent,
        start_new_session=True,
    )
    try:
        while True:
            assert server.poll() is None, "the server did not start"
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.2)
        url = f"http://127.0.0.1:{port}/invocations"
        yield lambda body: requests.post(url, json=body, timeout=120)
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def test_the_folder_holds_no_pickle_and_asks_pip_for_no_clearway(folder):
    assert (folder / WEIGHTS_ARTIFACT).read_bytes() == WEIGHTS.to_bytes()
    assert not list(folder.rglob("*.pkl*"))
    assert "clearway" not in (folder / "requirements.txt").read_text()


def test_code_stored_by_the_first_release_still_loads(folder, tmp_path):
    old = shutil.copytree(folder, tmp_path / "old")
    (stored,) = old.glob("*.py")
    stored.write_text(FIRST_STORED_CODE)
    assert_restored(mlflow.pyfunc.load_model(str(old)).predict(HAZY[None])[0], HAZY)


@pytest.mark.parametrize("size", [(1, 9, 7), (3, 45, 67), (1, 400, 301)])
def test_arrays_of_any_size_come_back_alike(model, size):
    batch = np.stack([data.coffee()[: size[1], n : n + size[2]] for n in range(size[0])])
    result = model.predict(batch)
    assert (result.shape, result.dtype) == (batch.shape, np.uint8)
    assert_restored(result[-1], batch[-1])


def test_bytes_come_back_as_bytes(model):
    (result,) = model.predict([base64.b64decode(encoded(HAZY))])
    assert_restored(Image.open(io.BytesIO(result)), HAZY)


def test_the_limits_hold_for_a_request_as_a_whole(model, monkeypatch):
    monkeypatch.setattr(pyfunc_request, "MAX_REQUEST_PIXELS", HAZY.size // 2)
    monkeypatch.setattr(pyfunc_request, "MAX_JSON_PIXELS", HAZY.size // 2)
    with pytest.raises(ClearwayError, match=r"picture 2: .* larger than the limit"):
        model.predict([encoded(HAZY)] * 2)
    with pytest.raises(ClearwayError, match="larger than the limit"):
        model.predict(np.array([HAZY.tolist()] * 2))


def test_a_batch_from_python_may_be_of_any_length(model, monkeypatch):
    monkeypatch.setattr(pyfunc_request, "MAX_PICTURES", 1)
    assert len(model.predict(np.stack([HAZY] * 2))) == 2


def test_http_takes_and_returns_arrays(post):
    reply = post({"inputs": [HAZY.tolist()], "params": {"strength": 2}})
    assert_restored(reply.json()["predictions"][0], HAZY, 2)


def test_http_returns_each_photo_in_its_own_format_and_size(post):
    photos = [encoded(HAZY), "data:image/jpeg;base64," + encoded(data.coffee(), "JPEG")]
    first, second = map(opened, post({"inputs": photos}).json()["predictions"])
    assert_restored(first, HAZY)
    assert (first.format, second.format, second.size) == ("PNG", "JPEG", (600, 400))


@pytest.mark.parametrize(
    "wrap",
    [
        lambda photo: {"inputs": photo},
        lambda photo: {"instances": [photo]},
        lambda photo: {"inputs": {"image": [photo]}},
        lambda photo: {"dataframe_records": [{"image": photo}]},
        lambda photo: {"dataframe_split": {"columns": ["image"], "data": [[photo]]}},
    ],
)
def test_http_takes_each_of_mlflows_formats(post, wrap):
    assert_restored(opened(post(wrap(encoded(HAZY))).json()["predictions"][0]), HAZY)


BAD_REQUESTS = {
    "not base64": lambda: {"inputs": ["not a photo!"]},
    "not a photo": lambda: {"inputs": [base64.b64encode(b"plain text").decode()]},
    "truncated": lambda: {"inputs": [encoded(HAZY)[:2000]]},
    "limit of 50 megapixels": lambda: {"inputs": [encoded(Image.new("1", (9000, 9000)))]},
    "limit of 64 a request": lambda: {"inputs": [encoded(HAZY)] * 65},
    "30000 pictures are more": lambda: {"inputs": [[[[0, 0, 0]]]] * 30_000},
    "65 pictures are more": lambda: {"dataframe_records": [{"image": [[[0, 0, 0]]]}] * 65},
    "a side counts as 32": lambda: {"inputs": [encoded(Image.new("1", (900_000, 1)))] * 2},
    "has the shape": lambda: {"inputs": HAZY.tolist()},
    "values from 0 to 300": lambda: {"inputs": [[[[0, 0, 300]]]]},
    "does not hold numbers": lambda: {"inputs": [[[[0, 0, None]]]]},
    "no pictures": lambda: {"inputs": []},
    "strength": lambda: {"inputs": [encoded(HAZY)], "params": {"strength": 9.0}},
}


@pytest.mark.parametrize("cause", BAD_REQUESTS)
def test_a_bad_request_is_refused_and_the_server_carries_on(post, cause):
    reply = post(BAD_REQUESTS[cause]())
    assert reply.status_code == 400
    assert cause in reply.json()["message"]
    assert len(reply.content) < 400
    assert post({"inputs": [encoded(HAZY)]}).ok
