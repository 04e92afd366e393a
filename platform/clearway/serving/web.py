"""The HTTP interface."""

import asyncio
import socket
import threading
import time
from collections.abc import AsyncIterator, Collection, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import uvicorn
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from clearway.serving.access import Guard
from clearway.serving.health import Health
from clearway.serving.photos import PhotoRequests
from clearway.serving.pictures import VIEWS, as_jpeg, with_notice
from clearway.serving.threads import started
from clearway_models.errors import ClearwayError

WALL = Path(__file__).with_name("wall")
PAGES = {"/": "index.html", "/wall.css": "wall.css", "/wall.js": "wall.js"}
POLL_SECONDS, NO_SIGNAL_SECONDS = 0.02, 0.5


class Web:
    def __init__(self, health: Health, cameras: Collection[str], photos: PhotoRequests) -> None:
        self.health, self.cameras, self.photos = health, cameras, photos
        self.closing = threading.Event()
        routes = [
            *(Route(path, partial(_page, name)) for path, name in PAGES.items()),
            Route("/health", lambda _: JSONResponse(health.report())),
            Route("/metrics", self.metrics),
            Route("/restore", self.restore, methods=["POST"]),
            Route("/cameras/{name:path}/snapshot.jpg", self.snapshot),
            Route("/cameras/{name:path}/stream.mjpg", self.stream),
        ]
        self.app = Starlette(routes=routes, exception_handlers={HTTPException: _refusal})

    def metrics(self, request: Request) -> Response:
        return Response(generate_latest(self.health.metrics), media_type=CONTENT_TYPE_LATEST)

    async def restore(self, request: Request) -> Response:
        began, status = time.monotonic(), 200
        try:
            return await self.photos.answer(request)
        except Exception as error:
            status = getattr(error, "status_code", 500)
            raise
        finally:
            self.health.requests.labels(status).observe(time.monotonic() - began)

    def snapshot(self, request: Request) -> Response:
        seen = _whole_number(request, "seen") or 0
        snapshot = self.health.site.snapshot(*self._wanted(request), seen)
        if snapshot is None:
            raise HTTPException(503, "the camera has no live picture", {"Retry-After": "1"})
        headers = {"Clearway-Frame": str(snapshot.number)}
        return Response(snapshot.jpeg, 200 if snapshot.jpeg else 204, headers, "image/jpeg")

    def stream(self, request: Request) -> Response:
        parts = self._parts(*self._wanted(request)) if request.method == "GET" else iter(())
        return StreamingResponse(parts, media_type="multipart/x-mixed-replace; boundary=frame")

    async def _parts(self, name: str, view: str, width: int | None) -> AsyncIterator[bytes]:
        """A slow viewer gets fewer pictures. A player keeps the last one, so it must be honest."""
        no_signal = as_jpeg(with_notice(np.zeros((360, 640, 3), np.uint8), "No signal"))
        seen = 0
        yield b"--frame\r\n"
        while not self.closing.is_set():
            snapshot = await run_in_threadpool(self.health.site.snapshot, name, view, width, seen)
            seen, jpeg = snapshot or (0, no_signal)
            if jpeg:
                yield _part(jpeg)
            await asyncio.sleep(POLL_SECONDS if snapshot else NO_SIGNAL_SECONDS)
        yield _part(no_signal) * 2  # Browsers show a part only once the next has begun.

    def _wanted(self, request: Request) -> tuple[str, str, int | None]:
        name, view = request.path_params["name"], request.query_params.get("view", VIEWS[0])
        if name not in self.cameras:
            raise HTTPException(404, "there is no such camera")
        if view not in VIEWS:
            raise HTTPException(400, f"view: choose from: {', '.join(VIEWS)}")
        return name, view, _whole_number(request, "width")


def _page(name: str, request: Request) -> Response:
    return FileResponse(WALL / name)


def _part(jpeg: bytes) -> bytes:
    return b"Content-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n--frame\r\n" % (
        len(jpeg),
        jpeg,
    )


def _whole_number(request: Request, key: str) -> int | None:
    text = request.query_params.get(key)
    if text and not (text.isdecimal() and len(text) < 16):
        raise HTTPException(400, f"{key}: expected a whole number")
    return int(text) if text else None


def _refusal(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    return JSONResponse({"error": error.detail}, error.status_code, error.headers)


@contextmanager
def listening(web: Web, listener: socket.socket, token: str | None) -> Iterator[None]:
    config = uvicorn.Config(
        Guard(web.app, token),
        lifespan="off",
        ws="none",
        log_level="error",
        server_header=False,
        timeout_graceful_shutdown=5,
    )
    server = uvicorn.Server(config)
    thread = started("http", lambda: server.run([listener]))
    try:
        while not server.started:
            thread.join(0.01)
            if not thread.is_alive():
                raise ClearwayError(f"cannot listen on port {listener.getsockname()[1]}")
        yield
    finally:
        web.closing.set()
        server.should_exit = True
        thread.join()
