"""What is left of a video after a kill, a full disk, a rival run or an outage; and pipes."""

import io
import os
import pty
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import islice
from types import SimpleNamespace

import av
import numpy as np
import pytest

from clearway import ClearwayError
from clearway.media.video.output import playable_frames
from clearway.media.video.pixels import Layout
from clearway.media.video.reader import open_video
from clearway.media.video.writer import FORMATS, VideoWriter
from clearway.runtime import outages, storage
from cluster.servers import S3
from faults.test_damage import room_for
from video.clips import (
    InterruptedAfter,
    Meanwhile,
    audio_packets,
    copy_through,
    panning,
    read_clip,
    write_clip,
)

NOISE = list(np.random.default_rng(0).integers(0, 255, (60, 64, 96, 3), np.uint8))


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return write_clip(tmp_path_factory.mktemp("clip") / "in.mp4", panning(12), audio="aac")


def decodable(path):
    with av.open(path) as file:
        return sum(not frame.is_corrupt for frame in file.decode(video=0))


@pytest.mark.parametrize("suffix", FORMATS)
@pytest.mark.parametrize(("step", "live"), [(1, False), (5, False), (1, True), (25, True)])
def test_a_file_that_is_never_closed_lacks_two_seconds_at_most(
    tmp_path, monkeypatch, suffix, step, live
):
    monkeypatch.setattr(os, "cpu_count", lambda: 64)  # Each encoding thread holds a frame.
    times = range(0, 125, step)
    source = write_clip(tmp_path / "in.mp4", panning(1) * len(times), times=times, audio="aac")
    output = tmp_path / f"out{suffix}"
    with open_video(str(source)) as reader:
        frames = list(reader.frames())
        reader.live = live
        if step == 25:
            reader.audio_packets.clear()  # A microphone that sends nothing.
        with closing(VideoWriter(output, reader, Layout.of(frames[0]))) as writer:
            for number, frame in enumerate(frames, 1):
                frame.pict_type = 0
                writer.write(frame)
                if number * step > 50 and number * step % 25 < 3:
                    kept = read_clip(output).frames
                    assert kept[0].dts * kept[0].time_base < 0.1
                    assert (number - len(kept)) * step <= 50


@pytest.mark.parametrize("suffix", [".mp4", ".mov", ".mkv"])
def test_the_sound_of_a_transport_stream_plays_from_an_open_file_and_in_step(tmp_path, suffix):
    source = write_clip(tmp_path / "in.ts", panning(1) * 75, times=range(10, 85), audio="aac")
    partial, killed = tmp_path / f"out.partial{suffix}", tmp_path / f"killed{suffix}"
    copy_through(
        source, tmp_path / f"out{suffix}", Meanwhile(74, lambda: shutil.copy(partial, killed))
    )
    lead = read_clip(source).times[0] - audio_packets(source)[0][0]
    for path in (killed, tmp_path / f"out{suffix}"):
        assert read_clip(path).times[0] - audio_packets(path)[0][0] == pytest.approx(
            lead, abs=0.002
        )
        with av.open(path) as file:
            assert sum(frame.samples for frame in file.decode(audio=0)) > 48000


def test_a_closed_mp4_is_an_ordinary_one(clip, tmp_path):
    copy_through(clip, tmp_path / "out.mp4")
    data, boxes = (tmp_path / "out.mp4").read_bytes(), []
    while data:
        boxes.append(data[4:8])
        data = data[int.from_bytes(data[:4]) :]
    assert [box for box in boxes if box != b"free"] == [b"ftyp", b"mdat", b"moov"]


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_uneven_times_and_sound_survive_many_fragments(tmp_path, suffix):
    times = np.random.default_rng(0).integers(1, 9, 40).cumsum().tolist()
    settings = {"times": [0, *times], "audio": "aac", "options": {"bf": "0"}}
    source = write_clip(tmp_path / f"in{suffix}", panning(1) * 41, **settings)
    copy_through(source, output := tmp_path / f"out{suffix}")
    assert read_clip(output).times == read_clip(source).times
    assert audio_packets(output) == audio_packets(source)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".webm", ".avi", ".ts"])
@pytest.mark.parametrize("share", [0.6, 0.9999])
def test_a_full_disk_is_reported_with_the_frames_that_play(tmp_path, suffix, share, capsys):
    source = write_clip(tmp_path / "in.mp4", NOISE[:40])
    copy_through(source, whole := tmp_path / f"whole{suffix}")
    with room_for(int(whole.stat().st_size * share)), pytest.raises(ClearwayError) as caught:
        copy_through(source, tmp_path / f"out{suffix}")
    said = int(re.search(r"too large; the first (\d+) frames", str(caught.value))[1])
    with av.open(str(tmp_path / f"out.partial{suffix}")) as file:
        kept = list(islice(file.decode(video=0), said))
    assert len(kept) == said >= 40 * share - 12
    assert np.array_equal(kept[-1].to_ndarray(), read_clip(whole).frames[said - 1].to_ndarray())


def test_a_disk_with_no_room_at_all_is_left_clean(clip, tmp_path, capsys):
    with room_for(10), pytest.raises(ClearwayError, match="nothing was written"):
        copy_through(clip, tmp_path / "out.mp4")
    assert not list(tmp_path.glob("out*"))


def test_a_failing_model_keeps_the_frames_before_it(clip, tmp_path, capsys):
    def fail():
        raise MemoryError

    with pytest.raises(MemoryError):
        copy_through(clip, tmp_path / "out.mp4", Meanwhile(5, fail))
    assert playable_frames(tmp_path / "out.partial.mp4") == 5
    assert "the first 5 frames are in" in capsys.readouterr().err


def test_a_hangup_closes_the_file_unless_it_is_ignored(clip, tmp_path):
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        assert copy_through(clip, tmp_path / "a.mp4", InterruptedAfter(5, signal.SIGHUP))["frames"]
        signal.signal(signal.SIGHUP, signal.SIG_DFL)
        with pytest.raises(KeyboardInterrupt):
            copy_through(clip, tmp_path / "b.mp4", InterruptedAfter(5, signal.SIGHUP))
    finally:
        signal.signal(signal.SIGHUP, before)
    assert len(read_clip(tmp_path / "b.partial.mp4").frames) == 5


def test_video_loads_without_the_signals_that_windows_lacks():
    script = (
        "import enum, signal; del signal.SIGHUP;"
        "signal.Signals = enum.IntEnum('Signals', {'SIGINT': 2, 'SIGTERM': 15});"
        "from clearway.video.signals import STOPS; assert STOPS == [15]"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with S3(tmp_path_factory.mktemp("s3")) as server:
        yield server


def frames_in(uri):
    return len(read_clip(io.BytesIO(storage.read_bytes(uri))).frames)


@pytest.mark.parametrize("remote", [False, True])
def test_of_two_overlapping_runs_the_later_keeps_its_video_aside(clip, tmp_path, request, remote):
    output = f"{request.getfixturevalue('s3').bucket() if remote else tmp_path}/out.mp4"
    short = write_clip(tmp_path / "short.mp4", panning(3))
    rival = Meanwhile(5, lambda: copy_through(short, output))
    with pytest.raises(ClearwayError, match="has just written it") as caught:
        copy_through(clip, output, rival)
    assert frames_in(output) == 3
    assert frames_in(str(caught.value).partition("all 12 frames are in ")[2]) == 12


def test_an_upload_waits_out_an_outage(clip, s3, home, monkeypatch):
    def restart(seconds):
        if not s3.answers():
            s3.start()

    monkeypatch.setattr(outages, "time", SimpleNamespace(monotonic=time.monotonic, sleep=restart))
    output = f"{s3.bucket()}/out.mp4"
    copy_through(clip, output, Meanwhile(5, s3.kill))
    assert frames_in(output) == 12
    assert not list((home / "uploads").iterdir())


def test_a_video_that_cannot_be_uploaded_is_kept_and_named(clip, s3, monkeypatch):
    bucket = s3.bucket()
    monkeypatch.setenv("CLEARWAY_OUTAGE_SECONDS", "0")
    with pytest.raises(ClearwayError, match="all 12 frames are in") as caught:
        copy_through(clip, f"{bucket}/out.mp4", Meanwhile(5, s3.kill))
    assert frames_in(str(caught.value).rpartition(" are in ")[2]) == 12


def test_a_dash_is_standard_output(clip, tmp_path, monkeypatch, capfdbinary):
    monkeypatch.chdir(tmp_path)
    copy_through(clip, "-")
    written = capfdbinary.readouterr().out
    assert written.startswith(b"\x1a\x45\xdf\xa3")  # Matroska.
    assert len(read_clip(io.BytesIO(written)).frames) == 12
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", ["", *FORMATS])
def test_a_fifo_is_written_to(clip, tmp_path, suffix):
    os.mkfifo(fifo := tmp_path / f"out{suffix}")
    with ThreadPoolExecutor() as threads:
        received = threads.submit(fifo.read_bytes)
        copy_through(clip, fifo)
    assert decodable(io.BytesIO(received.result())) == 12
    assert audio_packets(io.BytesIO(received.result()))
    assert fifo.is_fifo()


def test_a_reader_that_leaves_is_reported(clip, tmp_path):
    os.mkfifo(fifo := tmp_path / "out")
    (reader := threading.Thread(target=lambda: fifo.open("rb").close())).start()
    with pytest.raises(ClearwayError, match="Broken pipe"):
        copy_through(clip, fifo, Meanwhile(0, reader.join))


def test_video_is_not_poured_into_a_terminal(clip):
    ends = pty.openpty()
    with pytest.raises(ClearwayError, match="is a terminal"):
        copy_through(clip, os.ttyname(ends[1]))
    for end in ends:
        os.close(end)
