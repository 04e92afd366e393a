"""RTSP, RTMP and HLS, plain and over TLS, from a real server."""

import os
import pty
import signal
import subprocess
import sys
import traceback

import av
import pytest

from clearway import ClearwayError
from clearway.media.video.output import playable_frames
from cluster.processes import listening_hosts, wait_for
from video.cameras import PASSWORD, USER, MediaMtx
from video.clips import InterruptedAfter, Meanwhile, copy_through, read_clip


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with MediaMtx(tmp_path_factory.mktemp("mediamtx")) as server, server.camera("yard"):
        yield server


def refusal(url, output, network=None):
    with pytest.raises(ClearwayError) as caught:
        copy_through(url, output, network)
    printed = "".join(traceback.format_exception(caught.value))
    assert USER not in printed
    assert PASSWORD not in printed
    return str(caught.value)


def test_the_server_listens_on_loopback_only(server):
    assert listening_hosts(server.running.process.pid) == {"127.0.0.1"}


@pytest.mark.parametrize("suffix", [".mkv", ".avi"])
def test_a_recording_starts_at_zero_and_has_the_cameras_rate(server, tmp_path, suffix):
    output = tmp_path / f"out{suffix}"
    with server.camera(suffix[1:], rate=15, key_seconds=3, uneven=True):
        copy_through(server.address("rtsp", suffix[1:]), output, InterruptedAfter(5))
    with av.open(str(output)) as file:
        stream = file.streams.video[0]
        assert [stream.average_rate, stream.codec_context.framerate] == pytest.approx(
            [15, 15], abs=1
        )
    assert read_clip(output).frames[0].dts == 0


@pytest.mark.parametrize("scheme", ["rtsps", "rtmps", "https"])
def test_tls_needs_a_trusted_certificate(server, tmp_path, monkeypatch, scheme):
    url, output = server.address(scheme, "yard"), tmp_path / "out.mp4"
    assert "certificate failed verification" in refusal(url, output)
    monkeypatch.setenv("SSL_CERT_FILE", str(server.certificate))
    assert copy_through(url, output, InterruptedAfter(3))["frames"] == 3
    assert PASSWORD.encode() not in output.read_bytes()


def test_a_wrong_password_is_reported_without_it(server, tmp_path):
    assert "401" in refusal(server.address("rtsp", "yard", PASSWORD * 2), tmp_path / "out.mp4")


@pytest.mark.parametrize("scheme", ["rtsp", "rtmp"])
def test_a_camera_that_drops_is_an_error_and_its_recording_is_kept(server, tmp_path, scheme):
    with server.camera(scheme) as unplugged:
        url = server.address(scheme, scheme)
        said = refusal(url, tmp_path / "out.mp4", Meanwhile(3, unplugged.set))
    kept = tmp_path / "out.partial.mp4"
    assert f"source closed; the first {len(read_clip(kept).frames)} frames are in {kept}" in said


def test_closing_the_terminal_ends_a_recording_normally(server, tmp_path):
    window, terminal = pty.openpty()
    output, partial = tmp_path / "out.mp4", tmp_path / "out.partial.mp4"
    command = [sys.executable, "-m", "clearway", "restore", server.address("rtsp", "yard")]
    with subprocess.Popen(
        [*command, "-o", output, "--model", "clahe"],
        stdout=terminal,
        stderr=terminal,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    ) as job:
        os.close(terminal)
        try:
            seen = wait_for(
                lambda: os.read(window, 9999) and playable_frames(partial), "frames", job.poll
            )
        finally:
            os.close(window)
            job.send_signal(signal.SIGHUP)
    assert len(read_clip(output).frames) >= seen
