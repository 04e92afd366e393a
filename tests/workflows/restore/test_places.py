"""Odd folders, pipes and web addresses."""

import errno
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import av
import numpy as np
import pytest
import requests
from requests.adapters import HTTPAdapter, Retry

from clearway import ClearwayError, load
from clearway.cli.app import build_app
from clearway.media.photos import decode_photo, encode_png, read_rgb
from clearway.runtime import outages, storage
from clearway.workflows.restore.plan import plan_restore
from support import photo_folder, scene


@pytest.fixture(autouse=True)
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    photo_folder(tmp_path / "in", 1)


def test_an_unreadable_subfolder_is_named(restore, monkeypatch):
    photo_folder(Path("in/private"), 1)
    scandir = os.scandir

    def as_a_plain_user(path):  # Permissions do not bind root, who may be running this.
        if str(path).endswith("private"):
            raise PermissionError(errno.EACCES, "Permission denied", path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", as_a_plain_user)
    result = restore("in", "-o", "out")
    assert result["restored"] == 1
    assert "private: cannot read this folder" in result["failures"][0]
    with pytest.raises(ClearwayError, match="private: cannot read"):
        storage.list_files("in")


def test_links_are_followed_but_never_round_a_loop():
    for name in ("in/a/1", "in/b/2", "in/plain/3", "far/4", "further/5", "sibling"):
        storage.write_bytes(name, b"")
    links = {"in/self": "in", "in/up": ".", "in/a/b": "in/b", "in/b/a": "in/a", "in/far": "far"}
    links |= {"far/on": "further", "further/back": "far", "in/alias": "in/plain"}
    for link, target in links.items():
        Path(link).symlink_to(Path(target).absolute())
    os.mkfifo("in/pipe.png")
    expected = ["a/1", "alias/3", "b/2", "far/4", "far/on/5", "p0.png", "plain/3"]
    assert [*storage.list_files("in")] == expected


def test_recordings_that_cannot_be_written_as_they_are_become_mp4(restore):
    for name, codec in {"a.h264": "libx264", "b.flv": "flv", "b.wmv": "wmv2"}.items():
        with av.open(f"in/{name}", "w") as clip:
            stream = clip.add_stream(codec, 25, width=64, height=48)
            for seed in range(3):
                clip.mux(stream.encode(av.VideoFrame.from_ndarray(scene(seed))))
            clip.mux(stream.encode())
    result = restore("in", "-o", "out")
    assert [video["frames"] for video in result["videos"]] == [3, 3, 3]
    assert [*storage.list_files("out")] == ["a.mp4", "b.flv.mp4", "b.wmv.mp4", "p0.png"]
    assert restore("in", "-o", "out", "--skip-existing")["skipped"] == 4


def test_standard_output_gets_the_photo_and_nothing_else(capfdbinary):
    build_app()(["restore", "in/p0.png", "-o", "-", "--model", "clahe"], standalone_mode=False)
    assert capfdbinary.readouterr().out == encode_png(load("clahe").restore(scene(0)))
    assert os.listdir() == ["in"]


@pytest.mark.parametrize(("name", "format"), [("pipe", "png"), ("pipe.tif", "tiff")])
@pytest.mark.parametrize("options", [[], ["--overwrite"], ["--skip-existing"]])
def test_a_fifo_is_written_to(restore, name, format, options):
    os.mkfifo(name)
    with ThreadPoolExecutor() as reader:
        received = reader.submit(Path(name).read_bytes)
        assert restore("in/p0.png", "-o", name, *options)["restored"] == 1
    assert decode_photo(received.result(), name).format == format
    assert Path(name).is_fifo()


def test_a_pipe_takes_one_file():
    assert plan_restore(["rtsp://127.0.0.1/camera"], "-").tasks[0].destination == "-"
    with pytest.raises(ClearwayError, match="a pipe takes one"):
        plan_restore(["in"], "-")
    with pytest.raises(ClearwayError, match="a pipe takes one"):
        plan_restore(["in/p0.png"], "-", side_by_side=True)


@pytest.fixture
def camera(monkeypatch):
    """Answers with each of its `statuses` in turn, and then with a photo."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            body = encode_png(scene(0))
            self.send_response(server.statuses.pop(0) if server.statuses else 200)
            self.send_header("Content-Length", len(body))
            self.send_header("Retry-After", 7)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.statuses, server.pauses = [], [], []
        server.url = f"http://me:hunter2@127.0.0.1:{server.server_port}/now.png?key=hunter2 b.c"
        monkeypatch.setattr(outages.time, "sleep", server.pauses.append)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_a_photo_is_fetched_once_with_its_query(restore, camera):
    assert restore(camera.url, "-o", "out", "--strength", 0)["restored"] == 1
    np.testing.assert_array_equal(read_rgb("out/now.png"), scene(0))
    assert camera.asked == ["/now.png?key=hunter2+b.c"]


@pytest.mark.parametrize(("status", "cause"), [(401, "HTTP 401"), (404, "no such file")])
def test_a_failure_shows_no_password(restore, camera, status, cause):
    camera.statuses = [status]
    (failure,) = restore(camera.url, "-o", "out.png")["failures"]
    assert "/now.png: " in failure and cause in failure
    assert "hunter2" not in failure and "b.c" not in failure


def test_running_text_loses_its_queries_and_keeps_its_punctuation():
    text = "http://h/a.jpg?pwd=x:y: failed (url='https://h/b?sig=1'), s3://b/why?.png"
    assert storage.redact(text) == "http://h/a.jpg: failed (url='https://h/b'), s3://b/why?.png"


def test_too_many_requests_are_waited_out_from_the_first(camera, monkeypatch):
    camera.statuses = [429, 429]
    assert storage.read_bytes(camera.url) == encode_png(scene(0))
    assert camera.pauses == [7, 7]
    camera.statuses = [429]
    monkeypatch.setenv(outages.PATIENCE_VARIABLE, "0")
    with pytest.raises(ClearwayError, match="HTTP 429"):
        storage.read_bytes(camera.url)


def test_so_too_when_a_client_has_used_up_its_own_retries(camera):
    camera.statuses = [429]
    with requests.Session() as session:  # As MLflow's is.
        session.mount("http://", HTTPAdapter(max_retries=Retry(0, status_forcelist=[429])))
        assert outages.outlast("new", lambda: session.get(camera.url)).ok
