"""Pretrained encoders: fetched once for a node, or read from a folder."""

import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import torch
from safetensors.torch import save
from torch import nn

from clearway_models.errors import ClearwayError
from clearway_models.pretrained import pretrained_state
from cluster.processes import Background

STATE = {"weight": torch.ones(2, 3), "bias": torch.zeros(2)}
PUBLISHED = save(STATE | {"head.weight": torch.ones(1)})
WORKER = """
from clearway_models.pretrained import pretrained_file
print(pretrained_file("tiny").stat().st_size)
"""


def test_the_workers_of_a_node_share_one_download(tmp_path):
    downloads = []

    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            if not self.path.endswith("/model.safetensors"):
                return self.send_error(404)
            self.send_response(200)
            self.send_header("X-Repo-Commit", "a" * 40)
            self.send_header("ETag", '"b0b"')
            self.send_header("Content-Length", len(PUBLISHED))
            return self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            if self.path.endswith("/model.safetensors"):
                downloads.append(self.path)
                self.wfile.write(PUBLISHED)

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        env = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": str(tmp_path)}
        env |= {"HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "0", "CLEARWAY_PRETRAINED": ""}
        command = [sys.executable, "-c", WORKER]
        with Background(*command, env=env) as first, Background(*command, env=env) as second:
            sizes = [worker.finish().stdout.strip() or worker.stderr for worker in (first, second)]
        hub.shutdown()
    assert sizes == [str(len(PUBLISHED))] * 2
    assert downloads == ["/timm/tiny/resolve/main/model.safetensors"]


def test_a_folder_stands_in_for_the_hub(tmp_path, monkeypatch):
    monkeypatch.setenv("CLEARWAY_PRETRAINED", str(tmp_path))
    (tmp_path / "tiny.safetensors").write_bytes(PUBLISHED)
    torch.testing.assert_close(pretrained_state("tiny", nn.Linear(3, 2)), STATE)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (None, "no such file"),
        (PUBLISHED[:-4], "truncated"),
        (save(STATE | {"bias": torch.ones(5)}), "not the weights of timm/tiny; 'bias'"),
    ],
    ids=["missing", "truncated", "another model"],
)
def test_a_bad_file_in_the_folder_is_named(data, cause, tmp_path, monkeypatch):
    monkeypatch.setenv("CLEARWAY_PRETRAINED", str(tmp_path))
    if data:
        (tmp_path / "tiny.safetensors").write_bytes(data)
    with pytest.raises(ClearwayError, match=f"{tmp_path}/tiny.safetensors: {cause}"):
        pretrained_state("tiny", nn.Linear(3, 2))
