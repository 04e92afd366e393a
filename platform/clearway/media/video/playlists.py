"""Fetches HLS over HTTPS for FFmpeg, which forgets whom to trust after the first playlist."""

import errno
import io
import re
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urljoin

import requests

from clearway.runtime.outages import causes

SIGNATURE = b"#EXTM3U"
LINK = re.compile(r'^[^#\s].*?(?=\s*$)|(?<=URI=")[^"]+', re.MULTILINE)
CHUNK_BYTES = 2**15
LONGEST_PLAYLIST = 2**26
# FFmpeg can reuse only the connections that it made itself.
OPTIONS = {"http_persistent": "0", "http_multiple": "0"}


@contextmanager
def _without_address() -> Iterator[None]:
    """The messages of `requests` quote the URL, password and all."""
    try:
        yield
    except requests.RequestException as error:
        if any(isinstance(each, ssl.SSLCertVerificationError) for each in causes(error)):
            raise OSError(errno.EPROTO, "Peer certificate failed verification") from None
        reasons = (getattr(each, "strerror", None) for each in causes(error))
        cause = next(filter(None, reasons), None) or "the server did not answer in full"
        raise OSError(errno.EPROTO, cause) from None


class _Segment:
    """Read as it arrives, since a playlist's address may turn out to hold an endless stream."""

    def __init__(self, response: requests.Response) -> None:
        self._chunks, self.close = response.iter_content(CHUNK_BYTES), response.close
        self.unread = next(self._chunks, b"")

    def read(self, size: int) -> bytes:
        with _without_address():
            data = self.unread or next(self._chunks, b"")
        self.unread = data[size:]
        return data[:size]


class Fetcher(requests.Session):
    """`open` is what PyAV takes as `io_open`."""

    def __init__(self, authorities: str, timeout: float) -> None:
        super().__init__()
        self._authorities, self._timeout = authorities, timeout

    def open(self, url: str, flags: int, options: dict[str, str]) -> io.BytesIO | _Segment:
        if url.startswith("crypto"):
            raise OSError(errno.ENOTSUP, "its segments are encrypted with a key of their own")
        headers = {}
        if end := options.get("end_offset"):
            headers["Range"] = f"bytes={options['offset']}-{int(end) - 1}"
        with _without_address():
            response = self.get(
                url, headers=headers, stream=True, verify=self._authorities, timeout=self._timeout
            )
            if response.status_code != (206 if headers else 200):
                response.close()
                if response.status_code == 404 and ".m3u8" not in url:
                    return io.BytesIO()  # A live stream has moved on, and FFmpeg does too.
                raise OSError(errno.EPROTO, f"Server returned {response.status_code}")
            body = _Segment(response)
        if not body.unread.startswith(SIGNATURE):
            return body
        playlist = bytearray()
        while len(playlist) < LONGEST_PLAYLIST and (more := body.read(CHUNK_BYTES)):
            playlist += more
        # FFmpeg does not learn of a redirect, and would look beside the address that it asked for.
        text = playlist.decode(errors="replace")
        return io.BytesIO(LINK.sub(lambda link: urljoin(response.url, link[0]), text).encode())
