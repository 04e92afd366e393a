"""Photos that arrive in requests. They are limited, and take what time the cameras leave."""

import asyncio
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from clearway.media.photos import Photo, decode_photo, encode_photo
from clearway.media.photos.bit_depth import with_known_depth
from clearway.media.photos.photo import Unsupported
from clearway.restoration.conditions import measure_conditions
from clearway.restoration.photos import restored_pixels
from clearway.restoration.restorer import check_strength
from clearway.runtime.memory import is_out_of_memory, release_freed_memory
from clearway.serving.models import Model
from clearway_models.errors import ClearwayError

MAX_FILE_BYTES = 64 * 2**20
MAX_REQUEST_PIXELS = 50_000_000
LEAST_SIDE = 32  # Networks pad a thinner picture, so it costs as much as one this wide.
MAX_WAITING, MAX_WAITING_BYTES = 64, 4 * MAX_FILE_BYTES
UPLOAD_SECONDS = 60
NICENESS = 10
TOO_LARGE = f"the photo is larger than the limit of {MAX_FILE_BYTES >> 20} MiB"


def cost_of(shape: tuple[int, ...]) -> int:
    return max(shape[0], LEAST_SIDE) * max(shape[1], LEAST_SIDE)


def decode_within(data: bytes, name: str, pixels: int) -> Photo:
    """A small file can hold a huge picture, so its header is checked first."""
    photo = decode_photo(data, name, pixels)
    if cost_of(photo.pixels.shape) > pixels:
        raise ClearwayError(
            f"{name}: is past the limit of {MAX_REQUEST_PIXELS / 1e6:g} megapixels a request, "
            f"in which a side counts as {LEAST_SIDE} at least"
        )
    return photo


def _give_way() -> None:
    if sys.platform == "linux":  # Elsewhere the whole process would.
        thread = threading.get_native_id()
        os.setpriority(os.PRIO_PROCESS, thread, os.getpriority(os.PRIO_PROCESS, thread) + NICENESS)


class PhotoRequests:
    def __init__(self, model: Model, strength: float, beside_cameras: bool) -> None:
        self.model, self.strength = model, strength
        self._waiting: list[int] = []  # The bytes that each request may hold.
        # With the machine to themselves, one photo is decoded or encoded while another is restored.
        self._threads = (
            ThreadPoolExecutor(1, initializer=_give_way)
            if beside_cameras
            else ThreadPoolExecutor(2)
        )

    async def answer(self, request: Request) -> Response:
        strength, bits = self._options(request)
        stated = int(request.headers.get("content-length", MAX_FILE_BYTES))
        if stated > MAX_FILE_BYTES:
            raise HTTPException(413, TOO_LARGE)
        if request.headers.get("content-type", "").startswith("multipart/"):
            raise HTTPException(415, "send the photo itself, as curl's --data-binary does")
        if len(self._waiting) >= MAX_WAITING or sum(self._waiting) + stated > MAX_WAITING_BYTES:
            raise HTTPException(503, "too many photos are waiting", {"Retry-After": "2"})
        self._waiting.append(stated)
        try:
            data = await _body(request)
            work = self._threads.submit(self._restore, data, strength, bits)
            return await asyncio.wrap_future(work)
        finally:
            self._waiting.remove(stated)

    def _options(self, request: Request) -> tuple[float, int | None]:
        query = request.query_params
        try:
            strength, bits = float(query.get("strength", self.strength)), query.get("bits")
            check_strength(strength)
            if query.keys() - {"strength", "bits"} or not 8 <= int(bits or 8) <= 16:
                raise ValueError
        except ValueError, ClearwayError:
            raise HTTPException(
                400, "the options are strength, 0 to 2, and bits, 8 to 16"
            ) from None
        return strength, int(bits) if bits else None

    def _restore(self, data: bytes, strength: float, bits: int | None) -> Response:
        try:
            photo = with_known_depth(decode_within(data, "the request", MAX_REQUEST_PIXELS), bits)
        except (ClearwayError, Unsupported) as error:
            raise HTTPException(400, str(error).replace("--bits ", "?bits=")) from None
        loaded = self.model.current
        try:
            pixels = restored_pixels(loaded.restorer, photo, strength)
            answer = encode_photo(photo.with_pixels(pixels))
        except Exception as error:
            if isinstance(error, ClearwayError) or is_out_of_memory(error):
                raise HTTPException(500, str(error) or "out of memory") from None
            raise
        if photo.pixels.size > 2**24:
            release_freed_memory()
        fog, darkness = measure_conditions(photo.pixels)
        headers = {"Clearway-Fog": f"{fog:.3f}", "Clearway-Darkness": f"{darkness:.3f}"}
        return Response(answer, headers=headers, media_type=f"image/{photo.format}")


async def _body(request: Request) -> bytes:
    body = bytearray()
    try:
        async with asyncio.timeout(UPLOAD_SECONDS):
            async for piece in request.stream():
                body += piece
                if len(body) > MAX_FILE_BYTES:  # It stated no length.
                    raise HTTPException(413, TOO_LARGE)
    except TimeoutError, ClientDisconnect:
        raise HTTPException(408, f"the photo did not arrive within {UPLOAD_SECONDS} s") from None
    return bytes(body)
