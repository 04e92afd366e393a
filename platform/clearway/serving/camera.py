"""One camera: takes its freshest frame, restores it if the weather calls for it, and puts it out.

A camera has at most one frame with the shared workers, so under overload the cameras take turns.
"""

import threading
import time
import zlib
from collections import deque
from concurrent.futures import Executor
from typing import Any, cast

import cv2
import numpy as np

from clearway.media.video.pixels import Layout
from clearway.restoration.conditions import Conditions, measure_conditions
from clearway.runtime import storage
from clearway.serving.feed import Feed, Shot
from clearway.serving.models import Model
from clearway.serving.outputs import Encoder, Output, Publisher
from clearway.serving.pictures import Framing, Picture, with_notice
from clearway.serving.recording import Recorder
from clearway.serving.settings import CameraSettings
from clearway.serving.threads import Inbox, explain, started
from clearway.video.restorer import VideoRestorer
from clearway_models.errors import ClearwayError

WAITING_FRAMES, WAITING_SECONDS = 3, 0.15  # Enough to ride out a network's jitter.
STALLED_SECONDS, FROZEN_SECONDS = 3.0, 30.0
RATE_SECONDS, HANG_UP_SECONDS = 5.0, 2.0
MEASURE_SECONDS, FADE_SECONDS = 1.0, 2.0
CLEAR_BELOW, MURKY_ABOVE = 0.3, 0.38  # Of either score. Between the two, nothing changes.

COUNTS = {
    "frames": "Frames put out, restored or passed through.",
    "restored": "Frames that went through the network.",
    "dropped": "Frames left out for lack of time.",
    "damaged": "Times that damaged data was passed over.",
    "failures": "Connections that failed or were lost.",
}
# A camera's health before anything is known of it.
UNSTARTED: dict[str, Any] = {
    "state": "connecting",
    **dict.fromkeys(COUNTS, 0),
    **dict.fromkeys(("rate", "delay", "age", "size", "fog", "darkness", "restoring", "model")),
    "patience": STALLED_SECONDS,
    "errors": [],
}


class Weather:
    """Follows the two scores, and fades the network's result in and out."""

    def __init__(self, skip_clear: bool) -> None:
        self.skip_clear = skip_clear
        self.conditions: Conditions | None = None
        self.share = 0.0
        self._murky = True
        self._measured = self._seconds = -np.inf

    def advance(self, picture: Picture) -> float:
        """How much of the network's result `picture` is to show."""
        seconds = picture.shot.seconds
        if (elapsed := seconds - self._measured) >= MEASURE_SECONDS:
            now, self._measured = measure_conditions(picture.before), seconds
            # A passing lorry or a flash should not count as weather.
            kept = np.exp(-elapsed / 2)
            earlier = np.array(self.conditions or now)
            self.conditions = Conditions(*(kept * earlier + (1 - kept) * np.array(now)).tolist())
            self._murky = max(self.conditions) > (CLEAR_BELOW if self._murky else MURKY_ABOVE)
        step, self._seconds = (seconds - self._seconds) / FADE_SECONDS, seconds
        wanted = self._murky or not self.skip_clear
        self.share = min(1.0, self.share + step) if wanted else max(0.0, self.share - step)
        return self.share


class Freshness:
    """A frozen camera may go on sending. Its encoder then repeats one picture, or a few."""

    def __init__(self) -> None:
        self._seen: deque[int] = deque(maxlen=256)
        self._last = np.zeros((0, 0), np.uint8)
        self.changed, self.changed_at = time.monotonic(), time.time()

    def is_frozen(self, shot: Shot) -> bool:
        plane = shot.frame.planes[0]
        rows = np.frombuffer(cast(bytes, plane), np.uint8)
        earlier, self._last = self._last, rows.reshape(plane.height, -1)[::4, : plane.width].copy()
        checksum = zlib.crc32(self._last.data)
        # A stream that loops a clip repeats its pictures too, but they move.
        if checksum not in self._seen or _moved(earlier, self._last):
            self._seen.append(checksum)
            self.changed, self.changed_at = shot.arrived, time.time()
        return shot.arrived - self.changed > FROZEN_SECONDS


def _moved(one: np.ndarray, other: np.ndarray) -> bool:
    return one.shape != other.shape or bool((cv2.absdiff(one, other) > 24).mean() > 0.001)


class Camera:
    def __init__(
        self, name: str, settings: CameraSettings, model: Model, workers: Executor
    ) -> None:
        self.settings, self.model, self._workers = settings, model, workers
        self.latest: Picture | None = None
        self._stop = threading.Event()
        self._inbox: Inbox[Shot] = Inbox(WAITING_FRAMES)
        self._feed = Feed(settings.source, settings.rate, self._receive, self._stop)
        self._weather, self._freshness = Weather(settings.skip_clear), Freshness()
        self._video: VideoRestorer | None = None
        self._frames = self._restored = self._overflowed = self._late = 0
        self._times: deque[float] = deque(maxlen=512)  # When the latest frames were put out.
        self._delay, self._frozen = 0.0, False
        self._error: str | None = None
        self._outputs: list[Output] = []
        if settings.publish:
            self._outputs.append(Publisher(settings.publish, self.patience))
        if settings.record:
            self._outputs.append(Recorder(name, settings.record, self.patience))
        self._encoder = Encoder(self._outputs, self._note_delay) if self._outputs else None
        self._decoding = started("decode", self._feed.run)
        self._restoring = started("restore", self._run)

    def stop(self) -> None:
        self._stopped = time.monotonic()
        self._stop.set()
        if self._encoder:
            self._encoder.stop()

    def join(self, deadline: float) -> None:
        """The last upload may take until `deadline`. A camera that hangs gets less time."""
        for thread in [self._restoring, *(self._encoder.threads if self._encoder else ())]:
            thread.join(max(0, deadline - time.monotonic()))
        self._decoding.join(max(0, self._stopped + HANG_UP_SECONDS - time.monotonic()))

    @property
    def patience(self) -> float:
        """The seconds without a frame after which the picture is stale."""
        return max(STALLED_SECONDS, 2 / (self.settings.rate or 1))

    @property
    def state(self) -> str:
        if self._feed.error:
            return "down"
        if not self._times:
            return "connecting"
        if time.monotonic() - self._times[-1] > self.patience:
            return "stalled"
        return "frozen" if self._frozen else "live"

    def health(self) -> dict[str, Any]:
        now, times, latest = time.monotonic(), self._times.copy(), self.latest
        recent = [each for each in times if now - each < max(RATE_SECONDS, 2 * self.patience)]
        span = max(recent[-1], now - 1 / (self.settings.rate or 1)) - recent[0] if recent else 0
        fog, darkness = self._weather.conditions or (None, None)
        encoder = self._encoder
        errors = [self._feed.error, self._error, self.model.error, encoder and encoder.error]
        errors += [output.error for output in self._outputs]
        unencoded = encoder.dropped if encoder else 0
        return {
            "state": self.state,
            "frames": self._frames,
            "restored": self._restored,
            "dropped": self._feed.dropped + self._overflowed + self._late + unencoded,
            "damaged": self._feed.damaged,
            "failures": self._feed.failures,
            "rate": round((len(recent) - 1) / span, 2) if span > 0 else 0.0,
            "delay": round(self._delay, 3),
            "age": round(now - times[-1], 2) if times else None,
            "patience": self.patience,
            "size": list(latest.framing.size) if latest else None,
            "fog": fog and round(fog, 3),
            "darkness": darkness and round(darkness, 3),
            "restoring": self._weather.share > 0 and self.settings.strength > 0,
            "model": self.model.health()["version"],
            "errors": [storage.redact(each) for each in errors if each],
        }

    def _receive(self, shot: Shot) -> None:
        self._overflowed += self._inbox.put(shot)

    def _note_delay(self, shot: Shot) -> None:
        delay = time.monotonic() - shot.arrived
        self._delay += (delay - self._delay) * max(0.1, 1 / max(self._frames, 1))

    def _run(self) -> None:
        while not self._stop.is_set():
            if shot := self._inbox.take():
                if self._video:
                    self._workers.submit(self._step, shot).result()
                else:  # Frames that pass through need not queue behind the network.
                    self._step(shot)

    def _step(self, shot: Shot) -> None:
        while time.monotonic() - shot.arrived > WAITING_SECONDS and (newer := self._inbox.take(0)):
            shot, self._late = newer, self._late + 1
        try:
            self._put_out(self._picture(shot))
        except Exception as error:  # Out of memory, say. The next frame may do better.
            self._error = explain(error, "a frame was lost")
            self._late += 1

    def _picture(self, shot: Shot) -> Picture:
        framing = self.latest.framing if self.latest else None
        if framing is None or framing.source != Layout.of(shot.frame):
            framing = Framing(shot, self.settings.size)
        self._frozen = self._feed.live and self._freshness.is_frozen(shot)
        picture = Picture(self._frames + 1, shot, framing)
        share = self._weather.advance(picture)
        if share and self.settings.strength:
            self._restore(picture, share)
        else:
            self._video = self._error = None
        if self._frozen:
            since = time.strftime("%H:%M:%S UTC", time.gmtime(self._freshness.changed_at))
            shown = picture.before if picture.after is None else picture.after
            picture.after = with_notice(shown, f"Picture unchanged since {since}")
        return picture

    def _restore(self, picture: Picture, share: float) -> None:
        loaded = self.model.current
        if self._video is None or self._video.restorer is not loaded.restorer:
            self._video = VideoRestorer(loaded.restorer, self.settings.strength)
        try:
            after = self._video.restore(picture.before, picture.shot.seconds)
        except Exception as error:
            self._video = None
            if isinstance(error, ClearwayError):
                self.model.reject(loaded, error)
            if self.model.current is not loaded:
                self._restore(picture, share)
            else:
                self._error = f"{loaded.version}: {error}; frames pass through unrestored"
            return
        if share < 1:
            after = cv2.addWeighted(picture.before, 1 - share, after, share, 0)
        picture.after, self._error = after, None
        self._restored += 1

    def _put_out(self, picture: Picture) -> None:
        self.latest = picture
        self._frames += 1
        self._times.append(time.monotonic())
        if self._encoder:
            self._encoder.put(picture)
        else:
            self._note_delay(picture.shot)
