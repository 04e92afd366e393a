"""Streams and files served on loopback."""

import io
import ssl
import threading
import time
import traceback
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import av
import numpy as np
import pytest

from clearway import ClearwayError
from clearway.media.video import input as video_input
from clearway.media.video.source import label
from clearway.runtime.threads import Ahead, paced
from video.cameras import self_signed
from video.clips import (
    InterruptedAfter,
    Unchanged,
    audio_packets,
    copy_through,
    panning,
    read_clip,
    write_clip,
)

COUNT = 60
SECRETS = ("operator", "hunter2", "t0ken")


class Slow(Unchanged):
    """Takes five frames' time over each."""

    def restore(self, tile, context, window=None):
        time.sleep(0.2)
        return tile


@pytest.fixture(scope="module")
def transport_stream():
    file = io.BytesIO()
    write_clip(file, panning(COUNT), format="mpegts", audio="aac", options={"g": "10", "bf": "0"})
    return file.getvalue()


@contextmanager
def serving(data, *, live=True, status=200, stall=False, tls=None):
    """Yields a URL with credentials. A live reply has no length, and trickles."""
    done = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            start = 0 if live else int(self.headers["Range"][6:].partition("-")[0])
            self.send_response(status if live else 206)
            if not live:
                self.send_header("Content-Length", str(len(data) - start))
                self.send_header("Content-Range", f"bytes {start}-{len(data) - 1}/{len(data)}")
            self.end_headers()
            step = len(data) // COUNT + 1
            with suppress(OSError):
                for offset in range(start, len(data), step):
                    self.wfile.write(data[offset : offset + step])
                    done.wait(0.02 * live)
            done.wait(None if stall else 0)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*tls)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        scheme = "https" if tls else "http"
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            yield f"{scheme}://operator:hunter2@127.0.0.1:{server.server_port}/camera?key=t0ken"
        finally:
            done.set()
            server.shutdown()


def record_until_closed(url, folder, network=None):
    with pytest.raises(ClearwayError, match=r"lost at .*the source closed"):
        copy_through(url, folder / "out.mp4", network)
    return folder / "out.partial.mp4"


def test_a_slow_model_drops_late_frames_and_says_how_many(transport_stream, tmp_path, capsys):
    with serving(transport_stream) as url:
        kept = record_until_closed(url, tmp_path, Slow())
    times = read_clip(kept).times
    assert len(times) < COUNT
    # The frames that are kept keep their places, so the sound stays in step.
    assert times[0] < 0.1
    assert float(times[-1] - times[0]) == pytest.approx((COUNT - 1) / 25)
    assert len(audio_packets(kept)) >= 110
    said = capsys.readouterr().err
    assert f"dropped {COUNT - len(times)} late frames of {COUNT}" in said
    assert not any(secret in said for secret in SECRETS)


@pytest.mark.parametrize("name", ["in.mp4", "without_duration.h264"])
def test_a_file_on_a_web_server_loses_no_frame(tmp_path, name):
    data = write_clip(tmp_path / name, panning(12)).read_bytes()
    with serving(data, live=False) as url:
        result = copy_through(url, tmp_path / "out.mp4", Slow())
    assert (result["live"], result["frames"], result["dropped"]) == (False, 12, 0)


def test_a_file_over_https_is_read_with_the_authorities_that_python_trusts(tmp_path, monkeypatch):
    data, tls = write_clip(tmp_path / "in.mp4", panning(3)).read_bytes(), self_signed(tmp_path)
    monkeypatch.setenv("SSL_CERT_FILE", str(tls[0]))
    with serving(data, live=False, tls=tls) as url:
        assert copy_through(url, tmp_path / "out.mp4")["frames"] == 3


def test_motion_jpeg_is_timed_by_its_arrival(tmp_path, capsys):
    file = io.BytesIO()
    write_clip(file, panning(40), format="mpjpeg", codec="mjpeg", pix_fmt="yuvj420p")
    with serving(file.getvalue()) as url:
        times = read_clip(record_until_closed(url, tmp_path)).times
    assert f"dropped {40 - len(times)} late frames of 40" in capsys.readouterr().err
    assert any(each * 25 % 1 for each in times)  # FFmpeg would have assumed 25 a second.


def test_an_interrupt_is_the_normal_end_of_a_recording(transport_stream, tmp_path):
    with serving(transport_stream) as url:
        result = copy_through(url, tmp_path / "out.mkv", InterruptedAfter(5))
    assert result["frames"] == len(read_clip(tmp_path / "out.mkv").frames) == 5
    assert result["live"]
    assert not any(secret in str(result) for secret in SECRETS)


def test_a_live_source_carries_on_after_damage(transport_stream, tmp_path, capsys):
    middle = len(transport_stream) // 2
    with serving(transport_stream[:middle] + transport_stream[middle + 3000 :]) as url:
        kept = record_until_closed(url, tmp_path)
    assert read_clip(kept).times[-1] > 2.3
    assert "passed over damaged data" in capsys.readouterr().err


def test_a_stream_that_falls_silent_ends_with_what_it_gave(transport_stream, tmp_path, monkeypatch):
    monkeypatch.setattr(video_input, "TIMEOUT_SECONDS", 3)
    with (
        serving(transport_stream, stall=True) as url,
        pytest.raises(ClearwayError, match=r"lost at 0:00:02.*no data for 3 seconds"),
    ):
        copy_through(url, tmp_path / "out.mp4")
    assert read_clip(tmp_path / "out.partial.mp4").frames


def test_a_refusal_is_reported_without_the_credentials(tmp_path):
    with serving(b"", status=401) as url, pytest.raises(ClearwayError, match="401") as caught:
        copy_through(url, tmp_path / "out.mp4")
    printed = "".join(traceback.format_exception(caught.value))
    assert "127.0.0.1" in printed
    assert not any(secret in printed for secret in SECRETS)


@pytest.mark.parametrize(
    "url",
    [
        "rtsp://operator:hunter2@127.0.0.1:554/1",
        "rtsp://operator:t0ken@hunter2@127.0.0.1/1",
        "rtsp://operator:12/hunter2@127.0.0.1/1",
        "rtsp://127.0.0.1/user=operator&password=hunter2&channel=1.mp4",
        "rtmp://127.0.0.1/live/t0ken",
        "http://127.0.0.1/clip.mp4?user=operator&password=a@hunter2",
    ],
)
def test_no_place_in_a_url_gives_a_secret_away(url):
    assert not any(secret in label(url) for secret in SECRETS)


def test_a_url_that_ffmpeg_quotes_gives_no_secret_away():
    logs = [(av.logging.ERROR, "hls", "Cannot load 'http://operator:hunter2@127.0.0.1/?k=t0ken'\n")]
    assert video_input.complaint_of("hls", logs) == "Cannot load 'http://127.0.0.1"


def test_a_full_live_queue_keeps_the_newest():
    queue = Ahead(range(10), dropping=True)
    queue._thread.join()
    assert (list(queue), queue.dropped) == ([7, 8, 9], 7)


def test_a_burst_is_spread_over_its_own_duration(monkeypatch):
    pauses = []
    monkeypatch.setattr(time, "monotonic", lambda: 100 + sum(pauses))
    monkeypatch.setattr(time, "sleep", pauses.append)
    assert list(paced([0.0, 0.11, 0.22, 50.0], float)) == [0, 0.11, 0.22, 50]
    assert np.allclose(pauses, [0, 0.1, 0.1, 1 / 1.1])
