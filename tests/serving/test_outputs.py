import os
import signal
import time
from itertools import pairwise

import pytest

from clearway.runtime import storage
from clearway.serving import outputs
from clearway.serving.recording import PARTIAL, SUFFIX, Archive
from clearway.serving.settings import Recording
from cluster.processes import wait_for
from cluster.servers import S3
from serving.rig import FOGGY, WebCamera, frames_in, number_of, watched
from video.cameras import PASSWORD, MediaMtx
from video.clips import write_clip


@pytest.fixture(autouse=True)
def frequent_key_frames(monkeypatch):
    monkeypatch.setattr(outputs, "KEY_SECONDS", 0.5)


def test_an_rtsp_camera_is_published_by_rtsp_and_rtmp(serve, mediamtx, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(mediamtx.certificate))
    source = mediamtx.address("rtsp", "in")
    schemes = ("rtsp", "rtmp", "rtsps")
    cameras = {
        each: {"source": source, "publish": mediamtx.address(each, each)} for each in schemes
    }
    cameras["refused"] = {"source": source, "publish": mediamtx.address("rtsp", "x", "wrong-one")}
    site = serve(cameras)
    site.until("rtsp", state="down")
    with mediamtx.camera("in", 10, pictures=FOGGY):
        for scheme in schemes:
            numbers = watched(mediamtx.address("rtsp", scheme))
            assert numbers == sorted(set(numbers)) and len(numbers) == 5
        refused = site.until("refused", lambda health: health["errors"], state="live")
        assert "cannot publish" in refused["errors"][0]
        told = site.get("/health").text
        assert "wrong-one" not in told and PASSWORD not in told
    site.until("rtsp", state="down")


@pytest.mark.slow
def test_a_recorder_that_hangs_or_dies_stops_no_camera(serve, tmp_path):
    with MediaMtx(tmp_path) as recorder, WebCamera() as source:
        recorder.running.process.send_signal(signal.SIGSTOP)  # It accepts, and says nothing.
        address = recorder.address("rtsp", "out")
        site = serve({"a": {"source": source.url, "publish": address}})
        site.more_frames("a", 15)
        recorder.kill()
        site.until("a", lambda health: health["errors"], state="live")
        recorder.start()
        assert watched(address)
        site.until("a", errors=[])


def test_segments_follow_each_other_and_all_play(serve, tmp_path):
    folder = tmp_path / "recordings"
    with WebCamera() as source:
        record = {"to": "recordings", "every": "1s"}
        site = serve({"../a <b>": {"source": source.url, "record": record}})
        wait_for(lambda: len([*folder.glob("*.mp4")]) > 3, "segments")
        health = site.camera("../a <b>")
        site.stop()
    files = sorted(folder.iterdir())
    assert all(each.name.startswith("___a__b__2") and PARTIAL not in each.name for each in files)
    frames = [frame for each in files for frame in frames_in(each)]
    numbers = [number_of(frame.to_ndarray(format="rgb24")) for frame in frames]
    assert all(later > earlier for earlier, later in pairwise(numbers))
    assert len(numbers) >= health["frames"] - health["dropped"]


def test_a_folder_that_cannot_be_written_is_tried_again(serve, tmp_path):
    (tmp_path / "disk").touch()
    with WebCamera() as source:
        site = serve({"a": {"source": source.url, "record": {"to": "disk/a"}}})
        assert "disk/a" in site.until("a", lambda health: health["errors"])["errors"][0]
        (tmp_path / "disk").unlink()
        site.until("a", errors=[])
        site.stop()
    assert all(map(frames_in, files := [*(tmp_path / "disk/a").iterdir()])) and files


def test_retention_deletes_only_this_camera_s_old_segments(tmp_path):
    settings = Recording(to=str(tmp_path), every="10m", keep="1d")
    ours, neighbour = Archive("gate 1", settings), Archive("gate_1", settings)
    old, recent = ours.stem(time.time() - 2 * 86400), ours.stem(time.time() - 86400)
    kept = [
        recent + SUFFIX,
        neighbour.stem(time.time() - 2 * 86400) + SUFFIX,
        f"{old} evidence.mp4",
        f"{old}.mp4.bak",
        f"{old[:-8]}00000000.mp4",
        f"saved/{old}.mp4",
        "holiday.mp4",
        "holiday.partial.mp4",
    ]
    for name in [*kept, old + SUFFIX, ours.stem(time.time() - 60) + PARTIAL]:
        storage.write_bytes(str(tmp_path / name), b"")
        os.utime(tmp_path / name, (0, 0))
    cut_short = ours.stem(time.time())
    write_clip(tmp_path / (cut_short + PARTIAL), [FOGGY(0)] * 3)
    ours.tidy()
    left = {str(each.relative_to(tmp_path)) for each in tmp_path.rglob("*.*")}
    assert left == {*kept, cut_short + SUFFIX}


def test_a_segment_s_name_never_changes():
    """Else retention would no longer know what earlier versions recorded."""
    assert Archive("gate", Recording(to="x")).stem(1.8e9) == "gate_20270115T080000Z_6cedf40f"


@pytest.mark.slow
def test_segments_reach_a_bucket_through_an_outage(serve, tmp_path, home):
    (tmp_path / "s3").mkdir()
    with S3(tmp_path / "s3") as s3, WebCamera() as source:
        record = {"to": f"{s3.bucket()}/gate", "every": "1s", "keep": "1h"}
        old = Archive("a", Recording(**record)).stem(time.time() - 7200) + SUFFIX
        for name in (old, "theirs.mp4"):
            storage.write_bytes(f"{record['to']}/{name}", b"old")
        site = serve({"a": {"source": source.url, "record": record}})
        wait_for(lambda: old not in storage.list_files(record["to"]), "retention")
        s3.kill()
        site.until("a", lambda health: health["errors"], state="live")
        s3.start()
        health = site.until("a", errors=[])
        site.stop()
        names = storage.list_files(record["to"]).keys()
        assert "theirs.mp4" in names and not [*home.rglob("*.mp4")]
        frames = 0
        for name in names - {"theirs.mp4"}:
            (tmp_path / name).write_bytes(storage.read_bytes(f"{record['to']}/{name}"))
            frames += len(frames_in(tmp_path / name))
        assert frames >= health["frames"] - health["dropped"]
