"""Who may reach the server: this machine alone, or whoever has the token. Never another site."""

import base64
import hmac
import ipaddress
import os
import socket
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from clearway_models.errors import ClearwayError

TOKEN_VARIABLE, SHORTEST_TOKEN = "CLEARWAY_TOKEN", 16
HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def _is_loopback(host: str | None) -> bool:
    with suppress(ValueError):
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    return False


def token_for(host: str) -> str | None:
    token = os.environ.get(TOKEN_VARIABLE) or None
    if len(token or "") < SHORTEST_TOKEN and (token or not _is_loopback(host)):
        raise ClearwayError(
            f"to serve on {host}, set {TOKEN_VARIABLE} to a secret of {SHORTEST_TOKEN} characters "
            "or more, such as `openssl rand -hex 20` gives"
        )
    return token


def bound(host: str, port: int) -> socket.socket:
    """A port that is taken shows before the models load. It listens only once they have."""
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        cause = f"cannot serve on {host}, port {port}: {error.strerror}"
        raise ClearwayError(f"{cause}; change --host or --port") from None
    return listener


class Guard:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self.app, self.token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        await (self._refusal(scope) or self.app)(scope, receive, send_guarded)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        host, origin = headers.get("host", ""), headers.get("origin")
        # A link from elsewhere may open the wall. The site that holds the link sees nothing.
        opens_wall = scope["path"] == "/" and headers.get("sec-fetch-dest") == "document"
        foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site") and not opens_wall
        if foreign or (origin and origin.partition("://")[2] != host):
            return JSONResponse({"error": "pages of other sites may not use this server"}, 403)
        if self.token:
            if hmac.compare_digest(_credential(headers), self.token.encode()):
                return None
            cause = "send the token as a bearer token, or as the password of any user"
            return JSONResponse(
                {"error": cause}, 401, {"WWW-Authenticate": 'Basic realm="Clearway"'}
            )
        # Another site can point a name of its own at this machine, and so pass as the same origin.
        with suppress(ValueError):
            if _is_loopback(urlsplit(f"//{host}").hostname):
                return None
        return JSONResponse({"error": f"use localhost, or set {TOKEN_VARIABLE}"}, 403)


def _credential(headers: Headers) -> bytes:
    scheme, _, value = headers.get("authorization", "").partition(" ")
    with suppress(ValueError):
        if scheme.lower() == "basic":
            return base64.b64decode(value).partition(b":")[2]
    return value.encode("latin-1") if scheme.lower() == "bearer" else b""
