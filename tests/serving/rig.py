"""Pictures whose number can be read back, a Motion JPEG camera that misbehaves, and a client."""

import base64
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count, islice
from urllib.parse import quote

import av
import cv2
import numpy as np
import requests

from clearway import ClearwayError
from clearway.media.video.reader import open_video
from clearway.serving.pictures import as_jpeg
from cluster.processes import wait_for
from support import scene

BITS = 12
PASSWORD = "p@ss/w#rd?&= 1"


def weather(transmission, width=128, height=72):
    """A function from a frame's number to its picture, which has that number along its top."""
    view = scene(0, height, width) * 0.35 * transmission + 200 * (1 - transmission)
    view[: height // 2] = 200
    view = view.astype(np.uint8)

    def picture(number):
        bits = np.array([[255 * (number >> bit & 1) for bit in range(BITS)]], np.uint8)
        strip = cv2.resize(bits, (width, height // 18), interpolation=cv2.INTER_NEAREST)
        return np.vstack([np.dstack([strip] * 3), view[len(strip) :]])

    return picture


def number_of(rgb):
    cells = cv2.resize(rgb[1, :, 1][None], (BITS, 1), interpolation=cv2.INTER_AREA)[0]
    return sum(1 << bit for bit, cell in enumerate(cells) if cell > 128)


CLEAR, FOGGY = weather(1), weather(0.3)


def frames_in(path):
    with av.open(str(path)) as file:
        return list(file.decode(video=0))


def watched(address, frames=5, unless=lambda: None):
    """The numbers of a few frames, once the stream is there."""

    def attempt():
        with suppress(ClearwayError), open_video(address) as reader:
            pictures = (frame.to_ndarray(format="rgb24") for frame in reader.frames())
            return [*map(number_of, islice(pictures, frames))]

    return wait_for(attempt, "the stream", unless)


class WebCamera:
    """`mode` is `on`, `off`, `stalled` or `garbage`."""

    def __init__(self, pictures=FOGGY, rate=10, mode="on"):
        self.pictures, self.mode, self.sent, self.connections = pictures, mode, {}, 0
        camera, numbers = self, count()

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                if self.path == "/page":  # Stands for another site.
                    return self.send_error(404)
                login = base64.b64encode(f"admin:{PASSWORD}".encode()).decode()
                known = self.headers["Authorization"] == f"Basic {login}"
                self.send_response(401 if not known else 503 if camera.mode == "off" else 200)
                self.send_header("WWW-Authenticate", 'Basic realm="camera"')
                self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=cut")
                self.end_headers()
                camera.connections += known
                due = time.monotonic()
                with suppress(OSError):
                    while known and camera.mode != "off":
                        if camera.mode != "stalled":
                            self.send_picture(next(numbers))
                        due += 1 / rate
                        time.sleep(max(0, due - time.monotonic()))
                return None

            def send_picture(self, number):
                data = as_jpeg(camera.pictures(number))
                if camera.mode == "garbage":
                    data = np.random.default_rng(number).bytes(len(data))
                head = b"--cut\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n"
                camera.sent[number % 2**BITS] = time.monotonic()
                self.wfile.write(head % len(data) + data + b"\r\n")

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.host = f"127.0.0.1:{self.server.server_port}"
        self.url = f"http://admin:{quote(PASSWORD, safe='')}@{self.host}/video.mjpg"

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.mode = "off"
        self.server.shutdown()
        self.server.server_close()


class Client:
    def __init__(self, url):
        self.url = url

    def get(self, path, **options):
        return requests.get(self.url + path, timeout=60, **options)

    def post(self, data, query="", **options):
        return requests.post(f"{self.url}/restore{query}", data, timeout=120, **options)

    def camera(self, name):
        return self.get("/health").json()["cameras"][name]

    def until(self, name, condition=None, **values):
        """The camera's health, once it has these values and meets `condition`."""

        def reached():
            health = self.camera(name)
            return values.items() <= health.items() and (condition or bool)(health) and health

        return wait_for(reached, f"{name} to have {values}")

    def more_frames(self, name, frames=3):
        wanted = self.camera(name)["frames"] + frames
        return self.until(name, lambda health: health["frames"] >= wanted, state="live")

    def snapshot(self, name, **query):
        answer = self.get(f"/cameras/{quote(name, safe='')}/snapshot.jpg", params=query)
        assert answer.status_code == 200, answer.text
        return cv2.imdecode(np.frombuffer(answer.content, np.uint8), cv2.IMREAD_COLOR_RGB)
