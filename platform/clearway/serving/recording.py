"""Records a camera in segments, uploads them, and deletes those that have outlived `keep`."""

import hashlib
import os
import re
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from clearway.media.video.output import playable_frames
from clearway.media.video.relay import Chunk, Muxer
from clearway.media.video.writer import muxer_options
from clearway.runtime import storage
from clearway.serving.outputs import Output
from clearway.serving.settings import Recording
from clearway.serving.threads import Backoff, explain, started

STAMP = "%Y%m%dT%H%M%SZ"
SUFFIX, PARTIAL = ".mp4", ".partial.mp4"
# Fragments survive a kill. Closing the file turns it into an ordinary MP4.
OPTIONS = muxer_options("mp4") | {"movflags": "hybrid_fragmented+delay_moov"}
TIDY_SECONDS = 60


def _checksum(*parts: str) -> str:
    return hashlib.sha256("\n".join(["clearway-segment-1", *parts]).encode()).hexdigest()[:8]


class Archive:
    """A camera's segments. Each name ends in a checksum, which no file of another's has."""

    def __init__(self, camera: str, settings: Recording) -> None:
        self.camera, self.settings = camera, settings
        self.remote = not storage.is_local(settings.to)
        spool = storage.home() / "uploads" / f"segments-{_checksum(settings.to, camera)}"
        self.folder = spool if self.remote else Path(storage.absolute(settings.to))
        self.open: Path | None = None

    def stem(self, seconds: float) -> str:
        stamp, plain = time.strftime(STAMP, time.gmtime(seconds)), re.sub(r"\W", "_", self.camera)
        return f"{plain}_{stamp}_{_checksum(self.camera, stamp)}"

    def start_of(self, name: str, suffix: str = SUFFIX) -> float | None:
        """When the segment began, or None if this camera did not write it."""
        with suppress(ValueError, IndexError):
            stamp = datetime.strptime(name.split("_")[-2], STAMP).replace(tzinfo=UTC)
            if name == self.stem(stamp.timestamp()) + suffix:
                return stamp.timestamp()
        return None

    def finish(self, partial: Path, sound: bool) -> None:
        if sound or playable_frames(partial):
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
            partial.replace(partial.with_name(partial.name.removesuffix(PARTIAL) + SUFFIX))
        else:
            partial.unlink(missing_ok=True)

    def tidy(self) -> None:
        """Finish what a killed run left, free the disk, and only then turn to the bucket."""
        with storage.naming(str(self.folder)):
            for file in self._here(PARTIAL):
                if file != self.open and file.exists():
                    self.finish(file, sound=False)
            for file in self._here(SUFFIX):
                if self._expired(file.name):
                    file.unlink(missing_ok=True)
        if self.remote:
            with storage.naming(self.settings.to):
                self._tidy_bucket()

    def _tidy_bucket(self) -> None:
        system, path = storage.filesystem(self.settings.to)
        for file in self._here(SUFFIX):
            system.put_file(str(file), storage.join(path, file.name))
            file.unlink()
        if self.settings.keep and system.exists(path):
            for name in system.ls(path, detail=False):
                if self._expired(name.rpartition("/")[2]):
                    system.rm_file(name)

    def _here(self, suffix: str) -> list[Path]:
        files = self.folder.glob(f"*{suffix}")
        return sorted(each for each in files if self.start_of(each.name, suffix))

    def _expired(self, name: str) -> bool:
        start, keep = self.start_of(name), self.settings.keep
        return bool(start and keep and start + self.settings.every + keep < time.time())


class Recorder(Output):
    most_delay = 30.0

    def __init__(self, camera: str, settings: Recording, idle_seconds: float) -> None:
        self.archive, self.every = Archive(camera, settings), settings.every
        self._muxer: Muxer | None = None
        self._began = 0
        self._tidy_error: str | None = None
        self._finished, self._closed = threading.Event(), threading.Event()
        super().__init__(f"recording in {self.archive.folder}", idle_seconds)
        self.threads.append(started("tidy", self._keep_tidy))

    @property
    def error(self) -> str | None:
        return self._error or self._tidy_error

    def write(self, chunk: Chunk) -> None:
        now = int(time.time())
        if chunk.key and now // self.every != self._began // self.every:
            self.end()
        if self._muxer is None:
            self._began = now + (now == self._began)
            self.archive.folder.mkdir(parents=True, exist_ok=True)
            self.archive.open = self.archive.folder / (self.archive.stem(self._began) + PARTIAL)
            self._muxer = Muxer(str(self.archive.open), "mp4", OPTIONS, chunk)
        try:
            self._muxer.write(chunk)
        except Exception:
            self.end(sound=False)
            raise

    def end(self, sound: bool = True) -> None:
        muxer, self._muxer = self._muxer, None
        if muxer and self.archive.open:
            try:
                muxer.close()
                self.archive.finish(self.archive.open, sound)
            finally:  # If that failed, tidying saves what plays.
                self.archive.open = None
                self._finished.set()

    def _run(self) -> None:
        super()._run()
        self._closed.set()
        self._finished.set()

    def _keep_tidy(self) -> None:
        backoff = Backoff()
        while True:
            self._finished.clear()
            last, pause = self._closed.is_set(), min(self.every, TIDY_SECONDS)
            try:
                self.archive.tidy()
                self._tidy_error = None
                backoff.reset()
            except Exception as error:
                self._tidy_error, pause = explain(error, "recording"), backoff.pause()
            if last:
                return
            self._finished.wait(pause)
