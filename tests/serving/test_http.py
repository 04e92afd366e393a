import io
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from urllib.parse import urlsplit

import numpy as np
import pytest
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families

import clearway
from clearway.media.photos import Photo, decode_photo, encode_photo, encode_png
from clearway.media.video.reader import open_video
from clearway.serving import photos
from clearway.serving.settings import SiteSettings
from clearway.workflows.serve import serving
from cluster.processes import wait_for
from serving.rig import FOGGY, WebCamera, number_of

PICTURE, TOKEN = FOGGY(0), "a-token-of-some-length"


def test_a_photo_comes_back_restored_in_its_own_format(serve):
    site = serve(model="default")
    for format in ("png", "jpeg", "webp", "tiff"):
        answer = site.post(encode_photo(Photo(PICTURE, format)))
        assert answer.headers["Content-Type"] == f"image/{format}"
        assert decode_photo(answer.content, "").format == format
    answer = site.post(encode_png(PICTURE), "?strength=0.5")
    expected = clearway.load(device="cpu").restore(PICTURE, 0.5)
    assert np.abs(decode_photo(answer.content, "").pixels.astype(int) - expected).max() <= 1
    assert float(answer.headers["Clearway-Fog"]) == round(clearway.conditions(PICTURE).fog, 3)
    assert site.get("/health").json()["cameras"] == {}


def test_a_bad_request_is_told_why(serve):
    site, huge = serve(), io.BytesIO()
    Image.new("1", (9000, 9000)).save(huge, "png")
    for answer, status, words in [
        (site.post(b""), 400, "empty"),
        (site.post(b"fog"), 400, "not a photo"),
        (site.post(encode_png(PICTURE)[:200]), 400, "damaged"),
        (site.post(huge.getvalue()), 400, "50 megapixels"),
        (site.post(encode_png(PICTURE), "?strength=nan"), 400, "strength"),
        (site.post(None, files={"photo": encode_png(PICTURE)}), 415, "--data-binary"),
        (site.get("/cameras/none/snapshot.jpg"), 404, "no such camera"),
    ]:
        assert answer.status_code == status and words in answer.json()["error"]


def test_limits_hold_before_the_body_is_read(serve, monkeypatch):
    site = serve()
    with socket.create_connection(("127.0.0.1", urlsplit(site.url).port), 60) as connection:
        connection.sendall(b"POST /restore HTTP/1.1\r\nHost: localhost\r\n")
        connection.sendall(b"Content-Length: 99000000\r\nExpect: 100-continue\r\n\r\n")
        assert connection.recv(12) == b"HTTP/1.1 413"
    monkeypatch.setattr(photos, "MAX_FILE_BYTES", 100)
    assert site.post(iter([b"x" * 60] * 2)).status_code == 413


def test_waiting_requests_are_few_and_hold_up_no_camera(serve, monkeypatch):
    gate, usual = threading.Event(), photos.restored_pixels
    monkeypatch.setattr(photos, "restored_pixels", lambda *given: gate.wait() and usual(*given))
    monkeypatch.setattr(photos, "MAX_WAITING", 2)
    with WebCamera() as source, ThreadPoolExecutor(3) as clients:
        site = serve({"a": {"source": source.url}})
        answers = [clients.submit(site.post, encode_png(PICTURE)) for _ in range(3)]
        wait_for(lambda: any(each.done() for each in answers), "a refusal")
        site.more_frames("a")
        gate.set()
        assert sorted(each.result().status_code for each in answers) == [200, 200, 503]


def test_another_site_is_refused(serve):
    site = serve()
    for headers in [
        {"Origin": "http://elsewhere.example"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "elsewhere.example", "Origin": "http://elsewhere.example"},
        {"Host": "127.0.0.1.elsewhere.example"},
    ]:
        assert site.get("/health", headers=headers).status_code == 403
        assert site.post(encode_png(PICTURE), headers=headers).status_code == 403
    assert site.post(encode_png(PICTURE), headers={"Origin": site.url}).ok
    assert site.get("/", headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}).ok


def test_beyond_loopback_a_token_is_needed_for_everything(serve, monkeypatch):
    for token in ("", "short"):
        monkeypatch.setenv("CLEARWAY_TOKEN", token)
        with pytest.raises(clearway.ClearwayError, match="CLEARWAY_TOKEN"):
            serving(SiteSettings(), "0.0.0.0", 0, "cpu").__enter__()
    monkeypatch.setenv("CLEARWAY_TOKEN", TOKEN)
    site = serve()
    for path in ("/", "/health", "/metrics", "/wall.js", "/restore", "/cameras/a/snapshot.jpg"):
        assert site.get(path).status_code == site.get(path, auth=("", "wrong")).status_code == 401
    assert site.get("/health", auth=("anyone", TOKEN), headers={"Host": "box.example"}).ok
    assert site.get("/health", headers={"Authorization": f"Bearer {TOKEN}"}).ok


def test_a_port_that_is_taken_is_named(serve):
    port = urlsplit(serve().url).port
    with pytest.raises(clearway.ClearwayError, match=f"port {port}: .*--port"):
        serving(SiteSettings(), "127.0.0.1", port, "cpu").__enter__()


def test_the_stream_plays_and_says_when_the_camera_is_down_and_prometheus_agrees(serve):
    name = 'a "b"\\'
    with WebCamera() as source:
        site = serve({name: {"source": source.url}})
        health = site.more_frames(name)
        with open_video(f"{site.url}/cameras/a%20%22b%22%5C/stream.mjpg") as stream:
            pictures = (frame.to_ndarray(format="rgb24") for frame in stream.frames())
            numbers = [*map(number_of, islice(pictures, 3))]
            assert numbers == sorted(set(numbers))
            source.mode = "off"
            assert next(each for each in pictures if each.shape != PICTURE.shape)[:200].max() < 20
    samples = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(site.get("/metrics").text)
        for sample in family.samples
    }
    assert samples["clearway_camera_frames_total", name] >= health["frames"]
    assert samples["clearway_camera_state", name, "down"] == 1
    assert samples["clearway_camera_fog", name] > 0.5
