"""A real RTSP, RTMP and HLS server on loopback, and a camera that publishes to it."""

import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from fractions import Fraction
from itertools import count
from random import Random

import av
import yaml

from clearway.cluster.head import free_port
from cluster.processes import Background
from cluster.servers import Server, program
from video.clips import panning

USER, PASSWORD = "operator", "hunter2"
STILL = panning(1)[0]


def self_signed(folder):
    """The files of a certificate for 127.0.0.1 and of its key."""
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2"
    names = ["-subj", "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1"]
    files = ["-out", certificate, "-keyout", key]
    subprocess.run([*command.split(), *names, *files], check=True, capture_output=True)
    return certificate, key


class MediaMtx(Server):
    def __init__(self, folder):
        super().__init__(folder)
        self.certificate, key = self_signed(folder)
        self.ports = {"rtsp": self.port}
        self.ports |= {name: free_port() for name in ("rtsps", "rtmp", "rtmps", "hls")}
        permissions = [{"action": "publish"}, {"action": "read"}]
        settings = {
            **dict.fromkeys(("api", "metrics", "pprof", "playback", "webrtc", "srt"), False),
            **{f"{name}Address": f"127.0.0.1:{port}" for name, port in self.ports.items()},
            **{f"{name}ServerCert": str(self.certificate) for name in ("rtsp", "rtmp", "hls")},
            **{f"{name}ServerKey": str(key) for name in ("rtsp", "rtmp", "hls")},
            "rtspTransports": ["tcp"],
            "rtspEncryption": "optional",
            "rtmpEncryption": "optional",
            "hlsEncryption": True,
            "hlsVariant": "mpegts",
            "authInternalUsers": [{"user": USER, "pass": PASSWORD, "permissions": permissions}],
            "paths": {"all_others": {}},
        }
        (folder / "mediamtx.yml").write_text(yaml.safe_dump(settings))

    def launch(self):
        return Background(program("mediamtx"), self.folder / "mediamtx.yml", cwd=self.folder)

    def answers(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.ports["hls"])):
            return True

    def address(self, scheme, path, password=PASSWORD):
        port = self.ports["hls" if scheme == "https" else scheme]
        playlist = "/index.m3u8" if scheme == "https" else ""
        query = f"?user={USER}&pass={password}" if scheme.startswith("rtmp") else ""
        return f"{scheme}://{USER}:{password}@127.0.0.1:{port}/{path}{playlist}{query}"

    @contextmanager
    def camera(self, path, rate=25, key_seconds=1, uneven=False, pictures=None):
        """Yields an event that unplugs the camera. An `uneven` one stamps frames a little late.

        `pictures` gives the picture for a frame's number.
        """
        unplugged, ready = threading.Event(), threading.Event()

        def publish():
            options = {"rtsp_transport": "tcp"}
            with (
                suppress(av.FFmpegError),
                av.open(self.address("rtsp", path), "w", "rtsp", options) as output,
            ):
                # Such a stream states the rate of its clock, and none for its frames.
                encoding = {"preset": "ultrafast", "g": str(rate * key_seconds)}
                encoding |= {"tune": "zerolatency"} if pictures else {}
                shown = pictures or (lambda _: STILL)
                height, width = shown(0).shape[:2]
                settings = {"width": width, "height": height, "time_base": Fraction(1, 90000)}
                stream = output.add_stream("libx264", rate, encoding, **settings)
                random, began = Random(0), time.monotonic()
                for number in count():
                    frame = av.VideoFrame.from_ndarray(shown(number))
                    frame.pts = int((number + uneven * random.uniform(0, 0.6)) * 90000 / rate)
                    for packet in stream.encode(frame):
                        output.mux(packet)
                        ready.set()
                    if unplugged.wait(began + (number + 1) / rate - time.monotonic()):
                        break

        (thread := threading.Thread(target=publish, daemon=True)).start()
        try:
            assert ready.wait(60)
            yield unplugged
        finally:
            unplugged.set()
            thread.join()
