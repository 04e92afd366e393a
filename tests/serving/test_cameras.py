import threading
import time
from fractions import Fraction
from types import SimpleNamespace

import av
import numpy as np
import pytest

from clearway.media.video.reader import VideoReader
from clearway.restoration.restorer import Restorer
from clearway.serving import camera, feed
from clearway.serving.feed import Shot
from clearway.video import VideoRestorer
from serving.rig import BITS, CLEAR, FOGGY, PASSWORD, WebCamera, number_of, weather
from video.clips import write_clip


def test_a_file_loops_upright_at_its_own_size_and_rate(serve, tmp_path):
    sideways = [np.rot90(FOGGY(number), -1).copy() for number in range(5)]
    write_clip(tmp_path / "clip.mp4", sideways, rotation=(90,))
    site = serve(
        {
            "whole": {"source": "clip.mp4"},
            "small": {"source": "clip.mp4", "size": "64x64", "rate": 5, "strength": 0},
        }
    )
    whole = site.until("whole", lambda health: health["frames"] > 15)
    small = site.until("small", state="live")
    assert (whole["size"], small["size"], whole["failures"]) == ([128, 72], [64, 36], 0)
    assert whole["restored"] >= whole["frames"] - 1 and small["restored"] == 0
    assert small["frames"] < (whole["frames"] + whole["dropped"]) / 2
    before, after = np.hsplit(site.snapshot("whole", view="both").astype(int), 2)
    assert np.abs(before - FOGGY(0))[8:].mean() < 2 and np.abs(after - before).mean() > 1


def test_a_camera_outlasts_each_fault_and_leaves_the_others_alone(serve, monkeypatch, capfd):
    monkeypatch.setattr(camera, "STALLED_SECONDS", 0.5)
    monkeypatch.setattr(feed, "NO_PICTURE_SECONDS", 1.5)
    with WebCamera(mode="off") as shaky, WebCamera() as sound:
        monkeypatch.setenv("SECRET", PASSWORD)
        typed = f"http://admin:${{SECRET}}@{shaky.host}/video.mjpg?key=${{SECRET}}"
        site = serve({"shaky": {"source": typed}, "sound": {"source": sound.url}})
        assert shaky.host in site.until("shaky", state="down")["last_error"]
        for fault in ("off", "stalled", "garbage"):
            shaky.mode = "on"
            site.more_frames("shaky")
            shaky.mode = fault
            site.until("shaky", lambda health: health["state"] != "live")
            assert site.get("/cameras/shaky/snapshot.jpg").status_code == 503
            site.more_frames("sound", 1)
        shaky.mode, shaky.pictures = "on", weather(0.3, 64, 48)
        site.until("shaky", size=[64, 48], state="live", errors=[])
        shaky.pictures = FOGGY
        site.until("shaky", size=[128, 72], state="live")
        told = site.get("/health").text + site.get("/metrics").text + capfd.readouterr().err
        assert shaky.host in told and "admin" not in told and "p@ss" not in told
        assert "p%40ss" not in told


def test_a_picture_that_stops_changing_is_called_frozen_and_marked(serve, monkeypatch):
    monkeypatch.setattr(camera, "FROZEN_SECONDS", 0.5)
    with WebCamera(lambda number: CLEAR(0) // 2 + number % 2) as source:
        site = serve({"a": {"source": source.url}})
        site.until("a", state="frozen")
        red, green, _ = site.snapshot("a")[-2, -2].astype(int)
        assert red > green + 100
        source.pictures = lambda number: CLEAR(number % 2 * 255)  # A loop, which moves.
        site.until("a", state="live")
        site.more_frames("a", 8)


@pytest.mark.parametrize(("slow", "method"), [(Restorer, "context"), (VideoReader, "_decoded")])
def test_overload_drops_frames_and_never_queues_them(serve, monkeypatch, slow, method):
    monkeypatch.setattr(feed, "LATE_SECONDS", 0.3)
    gate, usual = threading.Event(), getattr(slow, method)
    with WebCamera(rate=25) as source:
        site = serve({"a": {"source": source.url}})
        site.more_frames("a")
        monkeypatch.setattr(slow, method, lambda *given: gate.wait() and usual(*given))
        first = max(source.sent)
        site.until("a", lambda _: max(source.sent) > first + 40)
        held = site.camera("a")
        gate.set()
        latest = max(source.sent)
        after = site.until("a", lambda health: health["frames"] > held["frames"] + 12)
        assert after["dropped"] >= held["dropped"] and after["dropped"] > 20
        assert latest - 5 < number_of(site.snapshot("a", view="before")) < 2**BITS


def test_under_overload_cameras_take_turns(serve, monkeypatch):
    usual = VideoRestorer.restore
    monkeypatch.setattr("clearway.serving.site.cpu_count", lambda **_: 1)
    monkeypatch.setattr(VideoRestorer, "restore", lambda *given: time.sleep(0.04) or usual(*given))
    with WebCamera(rate=50) as quick, WebCamera(rate=20) as slow:
        site = serve(
            {"a": {"source": quick.url}, "b": {"source": slow.url}, "c": {"source": slow.url}}
        )
        for name in "abc":
            site.until(name, state="live")
        before = site.get("/health").json()["cameras"]
        site.more_frames("a", 10)
        after = site.get("/health").json()["cameras"]
    shares = [after[name]["frames"] - before[name]["frames"] for name in "abc"]
    assert min(shares) >= 0.7 * max(shares) and after["a"]["dropped"] > after["b"]["dropped"]


def test_the_network_is_skipped_only_where_the_scene_is_clear(serve):
    dark = WebCamera(lambda number: CLEAR(number) // 8)
    with WebCamera(CLEAR) as clear, WebCamera(FOGGY) as foggy, dark:
        sources = {"clear": clear, "foggy": foggy, "dark": dark}
        cameras = {name: {"source": each.url} for name, each in sources.items()}
        site = serve(cameras | {"always": {"source": clear.url, "skip_clear": False}})
        health = {name: site.more_frames(name) for name in [*cameras, "always"]}
    assert [each["restored"] > 0 for each in health.values()] == [False, True, True, True]
    assert health["clear"]["fog"] < 0.3 < 0.5 < health["foggy"]["fog"]
    assert health["clear"]["darkness"] < 0.3 < 0.5 < health["dark"]["darkness"]


def test_the_result_fades_in_and_out_with_the_weather():
    follower, shares = camera.Weather(skip_clear=True), []
    for number, pictures in enumerate([CLEAR] * 30 + [FOGGY] * 100 + [CLEAR] * 100):
        shot = SimpleNamespace(seconds=number / 10)
        shares.append(follower.advance(SimpleNamespace(shot=shot, before=pictures(0))))
    assert (shares[29], shares[129], shares[-1]) == (0, 1, 0)
    assert np.abs(np.diff(shares)).max() < 0.051


@pytest.mark.parametrize("format", ["yuv420p", "yuvj422p", "yuv444p10le", "gray", "bgr24"])
def test_a_frame_looks_the_same_whether_or_not_it_leaves_yuv(format):
    frame = av.VideoFrame.from_ndarray(weather(1, 131, 73)(0)).reformat(format=format)
    shot = Shot(frame, 0, time.monotonic(), 25, float(Fraction(4, 3)))
    passed, through_rgb = (camera.Picture(1, shot, camera.Framing(shot, None)) for _ in range(2))
    through_rgb.after = through_rgb.before
    one, other = (each.stored().to_ndarray().astype(int) for each in (passed, through_rgb))
    assert passed.framing.size == (174, 72)
    assert abs((one - other).mean()) < 0.6 and np.abs(one - other).mean() < 1
