"""Waits for a service that is gone or busy. One that never answered, or says no, fails at once."""

import os
import socket
import time
from collections.abc import Callable, Iterator, Mapping

from clearway_models.errors import ClearwayError

PATIENCE_VARIABLE = "CLEARWAY_OUTAGE_SECONDS"
PATIENCE = 600  # Below the half hour for which workers wait for each other.
PAUSE_SECONDS = 2
EVERY_SERVICE = "*"
TOO_MANY_REQUESTS, NOT_IMPLEMENTED = 429, 501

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
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def _answers(error: BaseException) -> Iterator[tuple[int, Mapping[str, str]]]:
    """The status and headers of each HTTP answer behind `error`."""
    for each in causes(error):
        response = getattr(each, "response", None)
        if isinstance(response, dict):  # botocore
            about = response.get("ResponseMetadata", {})
            yield about.get("HTTPStatusCode", 0), about.get("HTTPHeaders", {})
        elif response is not None:  # requests
            yield getattr(response, "status_code", 0), getattr(response, "headers", {})
        elif isinstance(status := getattr(each, "status", None), int):  # aiohttp
            yield status, getattr(each, "headers", None) or {}
        elif f"too many {TOO_MANY_REQUESTS} error responses" in str(each):  # urllib3, in words only
            yield TOO_MANY_REQUESTS, {}


def statuses(error: BaseException) -> Iterator[int]:
    return (status for status, _ in _answers(error) if status)


def _pause(error: BaseException) -> float:
    asked = (headers.get("retry-after", "") for _, headers in _answers(error))
    return next((max(1, int(each)) for each in asked if each.isdecimal()), PAUSE_SECONDS)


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
    return any(isinstance(each, silence) for each in causes(error)) or any(
        status == TOO_MANY_REQUESTS or (status >= 500 and status != NOT_IMPLEMENTED)
        for status in statuses(error)
    )


def outlast[Result](service: str, action: Callable[[], Result]) -> Result:
    """The result of `action`, which must be safe to repeat."""
    deadline = None
    while True:
        try:
            result = action()
        except Exception as error:
            busy = TOO_MANY_REQUESTS in statuses(error)
            if not (busy or ({service, EVERY_SERVICE} & _answered and is_outage(error))):
                raise
            if deadline is None:
                from clearway.runtime.progress import console

                deadline = time.monotonic() + patience()
                state = "has too many requests" if busy else "does not answer"
                console.print(f"{service} {state}. Waiting up to {patience()} s for it.")
            if time.monotonic() >= deadline:
                raise
            time.sleep(max(0, min(_pause(error), deadline - time.monotonic())))
        else:
            _answered.add(service)
            return result
