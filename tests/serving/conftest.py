import os
import socket
from contextlib import ExitStack
from unittest.mock import patch

import cv2
import pytest
import torch
import yaml

from clearway.serving import models, threads
from clearway.serving.settings import read_settings
from clearway.workflows.serve import serving
from evaluation.conftest import browser  # noqa: F401
from serving.rig import Client
from video.cameras import MediaMtx


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Starts a site in this process. It is quick to retry, and `client.stop()` ends it early."""
    monkeypatch.setattr(threads, "FIRST_PAUSE_SECONDS", 0.05)
    monkeypatch.setattr(threads, "LONGEST_PAUSE_SECONDS", 0.2)
    monkeypatch.setattr(models, "POLL_SECONDS", 0.1)
    with ExitStack() as stack:
        stack.enter_context(patch.dict(os.environ))
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        stack.callback(cv2.setNumThreads, cv2.getNumThreads())

        def start(cameras=None, model="clahe", **shared):
            file, own = tmp_path / "site.yaml", stack.enter_context(ExitStack())
            file.write_text(yaml.safe_dump({"model": model, "cameras": cameras or {}, **shared}))
            service = own.enter_context(serving(read_settings(str(file)), "127.0.0.1", 0, "cpu"))
            client = Client(service.url)
            client.stop = own.close
            return client

        yield start


@pytest.fixture(scope="module")
def mediamtx(tmp_path_factory):
    with MediaMtx(tmp_path_factory.mktemp("mediamtx")) as server:
        yield server


@pytest.fixture
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]
