"""Scores, side-by-side clips and publishing."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import clearway
from clearway.media.photos import encode_png
from serving.rig import CLEAR, FOGGY, watched
from video.cameras import MediaMtx
from video.clips import audio_packets, read_clip, write_clip


def test_the_result_gives_each_file_s_fog_and_darkness(restore, tmp_path):
    (tmp_path / "fog.png").write_bytes(encode_png(FOGGY(0)))
    write_clip(tmp_path / "clear.mp4", [CLEAR(0)] * 3)
    result = restore("fog.png", "clear.mp4", "-o", "out")
    scores = clearway.conditions(FOGGY(0)).as_json()
    assert result["photos"] == [{"input": "fog.png", "output": "out/fog.png", **scores}]
    (video,) = result["videos"]
    assert video["fog"] < 0.3 < 0.5 < scores["fog"] and 0 < video["darkness"] < 0.5


def test_a_clip_is_saved_upright_beside_its_original_with_its_sound(restore, tmp_path):
    sideways = [np.rot90(FOGGY(number), -1).copy() for number in range(6)]
    write_clip(tmp_path / "in.mp4", sideways, rotation=(90,), audio="aac")
    restore("in.mp4", "-o", "out.mp4", "--side-by-side", model="dark-channel")
    both, restored = read_clip("out.side-by-side.mp4"), read_clip("out.mp4")
    assert both.times == restored.times and len(both.times) == 6
    left, right = np.hsplit(both.frames[5].to_ndarray(format="rgb24").astype(int), 2)
    assert np.abs(left - FOGGY(5)).mean() < 2 < np.abs(left - right).mean()
    assert np.abs(right - np.rot90(restored.frames[5].to_ndarray(format="rgb24"))).mean() < 2
    assert len(audio_packets("out.side-by-side.mp4")) == len(audio_packets("out.mp4")) > 0


@pytest.mark.slow
@pytest.mark.parametrize("scheme", ["rtsp", "rtmp"])
def test_a_clip_is_published_in_real_time_and_its_password_kept(restore, tmp_path, scheme):
    write_clip(tmp_path / "in.mp4", [FOGGY(number) for number in range(150)], audio="aac")
    with MediaMtx(tmp_path) as server, ThreadPoolExecutor() as threads:
        began, ended = time.monotonic(), False
        viewer = threads.submit(watched, server.address("rtsp", "out"), 2, lambda: ended)
        try:
            result = restore("in.mp4", "-o", server.address(scheme, "out"))
        finally:
            ended = True
        assert time.monotonic() - began > 5.9 and result["videos"][0]["frames"] == 150
        first, second = viewer.result()
        assert second == first + 1
        refused = restore("in.mp4", "-o", server.address(scheme, "out", "wrong-one"))
        assert server.running.stdout.count("authenticat") <= 2  # It is not tried for each frame.
    assert refused["failed"] == 1 and "wrong-one" not in str(refused)
    assert "hunter2" not in str(result)
