"""Damage, interruption and mistakes lose nothing, and say what happened."""

import re
import signal
import subprocess
import sys
import time

import av
import numpy as np
import pytest

from clearway import ClearwayError
from clearway.media.video import reader as video_reader
from clearway.media.video.source import is_video
from support import assert_refused, clearway
from video.clips import InterruptedAfter, copy_through, panning, read_clip, write_clip

PICTURES = panning(60, 160, 96)
INDEX_FIRST = {"movflags": "faststart"}


def packet_start(path, number):
    with av.open(str(path)) as file:
        return [packet.pos for packet in file.demux(video=0)][number]


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi"])
@pytest.mark.parametrize("frame", [4, 40])
@pytest.mark.parametrize("harm", ["cut between frames", "cut in a frame", "zeroed"])
def test_damage_is_reported_with_its_time_and_the_good_part_is_kept(tmp_path, suffix, frame, harm):
    source = tmp_path / f"in{suffix}"
    muxer_options = INDEX_FIRST if suffix == ".mp4" else None
    write_clip(source, PICTURES, options={"bf": "0", "g": "10"}, muxer_options=muxer_options)
    data, start, end = source.read_bytes(), *(packet_start(source, frame + n) for n in (0, 3))
    header = 8 if suffix == ".avi" else 0
    harmed = {
        "cut between frames": data[: start - header],
        "cut in a frame": data[: start + 9],
        "zeroed": data[:start] + bytes(end - start) + data[end:],
    }
    source.write_bytes(harmed[harm])

    with pytest.raises(ClearwayError, match=r"in\.\w+: damaged at .*out\.partial\.mp4") as caught:
        copy_through(source, tmp_path / "out.mp4")
    seconds = float(re.search(r"at 0:00:([\d.]+)", str(caught.value))[1])
    assert seconds == pytest.approx(frame / 25, abs=0.09)
    assert len(read_clip(tmp_path / "out.partial.mp4").frames) == round(seconds * 25)
    assert not (tmp_path / "out.mp4").exists()


def test_a_gap_in_a_transport_stream_is_mentioned(tmp_path, capsys):
    source = write_clip(tmp_path / "in.ts", PICTURES[:30], times=[*range(25), *range(30, 35)])
    assert copy_through(source, tmp_path / "out.mp4")["frames"] == 30
    assert "missing from it, first at 0:00:01.000" in capsys.readouterr().err


@pytest.mark.parametrize("content", [b"", b"not a video" * 99, None])
def test_what_is_not_video_is_refused_and_leaves_nothing(tmp_path, content):
    if content is not None:
        (tmp_path / "in.mp4").write_bytes(content)
    with pytest.raises(ClearwayError, match=r"in\.mp4: cannot be read as video"):
        copy_through(tmp_path / "in.mp4", tmp_path / "out.mp4")
    assert not list(tmp_path.glob("out*"))


def test_frames_past_the_limit_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(video_reader, "MAX_HEIGHT", 1)
    with pytest.raises(ClearwayError, match="160x96 are past the limit"):
        copy_through(write_clip(tmp_path / "in.mp4", PICTURES[:2]), tmp_path / "out.mp4")


def test_a_format_that_would_lose_the_rotation_is_refused(tmp_path):
    source = write_clip(tmp_path / "in.mp4", PICTURES[:2], rotation=(90,))
    with pytest.raises(ClearwayError, match="cannot hold its rotation"):
        copy_through(source, tmp_path / "out.ts")
    assert not list(tmp_path.glob("out*"))


def test_nothing_is_overwritten_unasked(tmp_path):
    source = write_clip(tmp_path / "in.mp4", PICTURES[:3])
    (tmp_path / "link.mp4").symlink_to(source)
    (tmp_path / "out.mp4").write_text("earlier")
    (tmp_path / "out.partial.mp4").write_text("an earlier recording")
    with pytest.raises(ClearwayError, match="is the input"):
        copy_through(source, tmp_path / "link.mp4", overwrite=True)
    with pytest.raises(ClearwayError, match="already exists"):
        copy_through(source, tmp_path / "out.mp4")
    with pytest.raises(ClearwayError, match=r"cannot write video as '\.png'"):
        copy_through(source, tmp_path / "out.png")
    copy_through(source, tmp_path / "out.mp4", overwrite=True)
    assert len(read_clip(tmp_path / "out.mp4").frames) == 3
    assert [path.read_text() for path in tmp_path.glob("*partial*")] == ["an earlier recording"]


def test_an_interrupt_keeps_every_restored_frame_and_the_old_output(tmp_path):
    source = write_clip(tmp_path / "in.mp4", PICTURES, audio="aac")
    (tmp_path / "out.mp4").write_text("earlier")
    with pytest.raises(KeyboardInterrupt):
        copy_through(source, tmp_path / "out.mp4", InterruptedAfter(10), overwrite=True)
    assert len(read_clip(tmp_path / "out.partial.mp4").frames) == 10
    assert (tmp_path / "out.mp4").read_text() == "earlier"
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


def test_the_command_leaves_a_playable_partial_file_when_it_is_stopped(tmp_path):
    noise = list(np.random.default_rng(0).integers(0, 255, (8, 96, 160, 3), np.uint8))
    source = write_clip(tmp_path / "in.mp4", noise * 250, options={"preset": "ultrafast"})
    partial = tmp_path / "out.partial.mp4"
    command = [sys.executable, "-m", "clearway", "restore", source, "-o", tmp_path / "out.mp4"]
    with subprocess.Popen([*command, "--model", "clahe"], stderr=subprocess.PIPE, text=True) as job:
        while job.poll() is None and not (partial.exists() and partial.stat().st_size):
            time.sleep(0.02)
        job.terminate()
        message = job.communicate()[1]
    assert job.returncode != 0
    assert "Traceback" not in message
    assert f"the first {len(read_clip(partial).frames)} frames are in {partial}" in message
    assert not (tmp_path / "out.mp4").exists()


def test_the_command_reports_damage_without_ffmpegs_noise(tmp_path):
    source = write_clip(tmp_path / "in.mp4", PICTURES, muxer_options=INDEX_FIRST)
    source.write_bytes(source.read_bytes()[: packet_start(source, 40)].ljust(99999, b"\0"))
    done = clearway("restore", source, "-o", tmp_path / "out.mp4", "--model", "clahe")
    assert_refused(done, source, "damaged at 0:00:01")
    assert "NAL" not in done.stderr


def test_sources_are_told_apart_without_loading_pyav():
    videos = [
        "a/B.MOV",
        "s3://b/a.mp4",
        "/dev/video0",
        "rtsp://127.0.0.1/1",
        "http://127.0.0.1/cgi",
    ]
    others = ["a.jpg", "photos", "s3://bucket/photos", "http://127.0.0.1/a.png?size=2"]
    assert [is_video(source) for source in videos + others] == [True] * 5 + [False] * 4
    script = (
        "import sys; from clearway.media.video.source import is_video; is_video('a.mp4');"
        "sys.exit('av' in sys.modules or 'torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
