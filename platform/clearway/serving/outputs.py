"""Encodes a camera's pictures once, for a recorder and a publisher that each fail on their own."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from fractions import Fraction

import av
from av.video.frame import PictureType

from clearway.media.video.pixels import Layout
from clearway.media.video.relay import MILLISECOND, Chunk, Relay
from clearway.media.video.writer import KEY_SECONDS
from clearway.serving.feed import Shot
from clearway.serving.pictures import Picture
from clearway.serving.threads import Backoff, Inbox, explain, started

X264 = {"preset": "superfast", "tune": "zerolatency", "crf": "23", "forced-idr": "1"}
X264["x264-params"] = "keyint=infinite:scenecut=0"
MOST_CHUNKS = 1000


class Output:
    """Writes in its own thread. After a fault, or when too far behind, it awaits a key frame."""

    most_delay: float

    def __init__(self, name: str, idle_seconds: float) -> None:
        self.name, self.idle_seconds = name, idle_seconds
        self._error: str | None = None
        self._inbox: Inbox[tuple[float, Chunk]] = Inbox(MOST_CHUNKS)
        self._stop = threading.Event()
        self._overflowed = False
        self.threads = [started("output", self._run)]

    @property
    def error(self) -> str | None:
        return self._error

    def put(self, chunk: Chunk) -> None:
        self._overflowed |= self._inbox.put((time.monotonic(), chunk))

    def stop(self) -> None:
        self._stop.set()

    def write(self, chunk: Chunk) -> None:
        raise NotImplementedError

    def end(self) -> None:
        """Finish the file or the connection. The next chunk is a key frame, and starts another."""
        raise NotImplementedError

    def _run(self) -> None:
        backoff, size, in_step = Backoff(), None, False
        retry_at = written = opened = 0.0
        while self._inbox or not self._stop.is_set():
            item, now = self._inbox.take(), time.monotonic()
            try:
                # A stream that stood still would show its last picture as if it were live.
                if size and (item[1].size != size if item else now - written > self.idle_seconds):
                    size, in_step = None, False
                    self.end()
                if not item:
                    continue
                queued, chunk = item
                lost, self._overflowed = self._overflowed, False
                timely = now >= retry_at and now - queued <= self.most_delay
                if in_step := timely and (chunk.key or (in_step and not lost)):
                    opened, size = opened if size else now, chunk.size
                    self.write(chunk)
                    written = time.monotonic()
                    if written - opened > 0.5:  # A server may take a little before it objects.
                        self._error = None
                        backoff.reset()
            except Exception as error:
                self._error, size, in_step = explain(error, self.name), None, False
                retry_at = time.monotonic() + backoff.pause()
                with suppress(Exception):
                    self.end()
        with suppress(Exception):
            self.end()


class Publisher(Output):
    most_delay = 2.0

    def __init__(self, address: str, idle_seconds: float) -> None:
        self._address, self._relay = address, Relay(address)
        super().__init__("publishing", idle_seconds)

    def write(self, chunk: Chunk) -> None:
        self._relay.write(chunk)

    def end(self) -> None:
        if self._stop.is_set():
            self._relay.close()
        elif self._relay.alive:
            self._relay.disconnect()
        else:
            self._relay.close()
            self._relay = Relay(self._address)

    def stop(self) -> None:
        super().stop()
        self._relay.kill()  # It may be waiting for a server that hangs.


class Encoder:
    def __init__(self, outputs: list[Output], encoded: Callable[[Shot], None]) -> None:
        self.outputs, self._encoded = outputs, encoded
        self.dropped = 0
        self.error: str | None = None
        self._inbox: Inbox[Picture] = Inbox(2)
        self._stop = threading.Event()
        self._layout: Layout | None = None
        self._last = self._key = -1
        self.threads = [started("encode", self._run), *(t for o in outputs for t in o.threads)]

    def put(self, picture: Picture) -> None:
        self.dropped += self._inbox.put(picture)

    def stop(self) -> None:
        self._stop.set()

    def _run(self) -> None:
        while self._inbox or not self._stop.is_set():
            if picture := self._inbox.take():
                try:
                    self._encode(picture)
                    self.error = None
                except Exception as error:
                    self.error, self._layout = explain(error, "encoding"), None
        for output in self.outputs:
            output.stop()

    def _encode(self, picture: Picture) -> None:
        layout, now = (
            picture.framing.layout,
            max(round(picture.shot.seconds * 1000), self._last + 1),
        )
        if layout != self._layout:
            self._codec, self._layout = _h264(layout, picture.shot.rate), layout
        frame = picture.stored()
        step, self._last, key = now - self._last, now, now // (KEY_SECONDS * 1000)
        frame.pict_type = PictureType.I if key != self._key else PictureType.NONE
        frame.pts, frame.time_base, self._key = now, MILLISECOND, key
        for packet in self._codec.encode(frame):
            size = (layout.width, layout.height)
            chunk = Chunk(bytes(packet), now, min(step, 1000), packet.is_keyframe, size)
            for output in self.outputs:
                output.put(chunk)
        self._encoded(picture.shot)


def _h264(layout: Layout, rate: float) -> av.VideoCodecContext:
    codec = av.CodecContext.create("libx264", "w")
    codec.width, codec.height, codec.pix_fmt = layout.width, layout.height, "yuv420p"
    codec.time_base, codec.framerate = MILLISECOND, Fraction(rate).limit_denominator(1001)
    codec.colorspace, codec.color_range = layout.matrix, layout.range
    codec.color_primaries, codec.color_trc = layout.primaries, layout.transfer
    codec.options, codec.thread_type = dict(X264), "SLICE"
    codec.thread_count = 1 + layout.width * layout.height // 2**20
    return codec
