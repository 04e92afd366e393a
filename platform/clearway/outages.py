"""Waits for a service that has gone away. One that never answered, or says no, fails at once."""

import os
import socket
import time
from collections.abc import Callable, Iterator
from typing import TypeVar

from clearway_models.errors import ClearwayError

PATIENCE_VARIABLE = "CLEARWAY_OUTAGE_SECONDS"
PATIENCE = 600  # Below the half hour for which workers wait for each other.
PAUSE_SECONDS = 2
EVERY_SERVICE = "*"

Result = TypeVar("Result")
_answered: set[str] = set()


def expect_answers() -> None:
    """For a worker, which may start during an outage: its driver has reached the services."""
    _answered.add(EVERY_SERVICE)


def patience() -> int:
    seconds = os.environ.get(PATIENCE_VARIABLE) or str(PATIENCE)
    if not seconds.isdecimal():
        raise ClearwayError(f"{PATIENCE_VARIABLE}: expected whole seconds, not '{seconds}'")
    return int(seconds)


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """`error` and each that led to it."""
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def _status(error: BaseException) -> int:
    response = getattr(error, "response", None)
    if isinstance(response, dict):  # botocore's; that of requests is an object.
        return response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
    return getattr(response, "status_code", 0)


def is_outage(error: BaseException) -> bool:
    import aiohttp
    import botocore.exceptions
    import requests

    silence = (
        ConnectionError,
        TimeoutError,
        socket.gaierror,
        aiohttp.ClientConnectionError,
        aiohttp.ClientPayloadError,
        botocore.exceptions.ConnectionError,
        botocore.exceptions.HTTPClientError,
        botocore.exceptions.IncompleteReadError,
        requests.ConnectionError,
        requests.exceptions.RetryError,
    )
    return any(isinstance(each, silence) or _status(each) >= 500 for each in causes(error))


def outlast(service: str, action: Callable[[], Result]) -> Result:
    """The result of `action`, which must be safe to repeat."""
    deadline = None
    while True:
        try:
            result = action()
        except Exception as error:
            if not ({service, EVERY_SERVICE} & _answered and is_outage(error)):
                raise
            if deadline is None:
                from clearway.progress import console

                deadline = time.monotonic() + patience()
                console.print(f"{service} does not answer. Waiting up to {patience()} s for it.")
            if time.monotonic() >= deadline:
                raise
            time.sleep(PAUSE_SECONDS)
        else:
            _answered.add(service)
            return result
