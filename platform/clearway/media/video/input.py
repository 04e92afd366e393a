"""How FFmpeg opens a file, a camera or a stream, and words for FFmpeg's failures."""

import logging
import re
import ssl
import warnings
from contextlib import ExitStack
from typing import Any

import av
import certifi
from av.container import InputContainer

from clearway.media.video import source as sources
from clearway.runtime import storage

TIMEOUT_SECONDS = 10.0
# Frames pile up while FFmpeg studies a stream, by default for five seconds.
STREAM_OPTIONS = {"analyzeduration": "1000000"}
# This makes an AVI be read by its index. Otherwise a damaged frame is passed over unnoticed.
FILE_OPTIONS = {"fflags": "+sortdts"}

# Demuxers skip damage and only log it, so the log must be on and complete. It may quote a URL
# with its password, so it goes no further.
av.logging.set_level(av.logging.get_level() or av.logging.ERROR)
av.logging.set_skip_repeated(False)
logging.getLogger("libav").addHandler(logging.NullHandler())
logging.getLogger("libav").propagate = False
# A plain address gets these too, since it may redirect to a secure one.
warnings.filterwarnings("ignore", r".*: \{'tls_verify'[^,]*, 'ca_file'", av.UnusedOptionWarning)


def _authorities() -> str:
    """PyAV's own TLS library knows none. Python's heeds SSL_CERT_FILE."""
    return ssl.get_default_verify_paths().cafile or certifi.where()


def _tls_options() -> dict[str, str]:
    return {"tls_verify": "1", "ca_file": _authorities()}


def publishing_options(address: str) -> dict[str, str]:
    """For sending to a server. To RTMP, `timeout` would mean listening for a connection."""
    timeout = str(round(TIMEOUT_SECONDS * 1e6))
    if sources.PUBLISH_MUXERS[sources.scheme(address)] == "rtsp":
        return {"rtsp_transport": "tcp", "timeout": timeout} | _tls_options()
    plain = {"rw_timeout": timeout, "flush_packets": "1", "flvflags": "no_duration_filesize"}
    return plain | {"tcp_nodelay": "1"} | _tls_options()


def _stream_settings(url: str, stack: ExitStack) -> dict[str, Any]:
    if sources.scheme(url) == "https" and sources.suffix(url) == ".m3u8":
        from clearway.media.video import playlists  # Imports `requests`.

        fetcher = stack.enter_context(playlists.Fetcher(_authorities(), TIMEOUT_SECONDS))
        return {"container_options": STREAM_OPTIONS | playlists.OPTIONS, "io_open": fetcher.open}
    transport = {"rtsp_flags": "prefer_tcp"} if sources.scheme(url).startswith("rtsp") else {}
    return {"container_options": STREAM_OPTIONS | transport | _tls_options()}


def open_container(source: str, stack: ExitStack) -> InputContainer:
    """`stack` closes whatever is opened."""
    target: Any = source
    settings: dict[str, Any] = {"container_options": FILE_OPTIONS}
    if camera := sources.camera(source):
        target, settings = camera[1], {"format": camera[0], "timeout": TIMEOUT_SECONDS}
    elif sources.is_url(source):
        settings = {"timeout": TIMEOUT_SECONDS, **_stream_settings(source, stack)}
    elif storage.is_local(source):
        target = storage.absolute(source)
    else:
        with storage.naming(source):
            system, path = storage.filesystem(source)
            target = stack.enter_context(system.open(path, "rb"))
    return stack.enter_context(av.open(target, "r", **settings))


def complaint_of(part: str, logs: list[Any]) -> str | None:
    """The first error that one part of FFmpeg, such as a demuxer, logged."""
    errors = (text for level, sender, text in logs if level <= av.logging.ERROR and sender == part)
    return re.sub(r"\w+://.*", lambda url: sources.label(url[0]), next(errors, "")).strip() or None


def cause_of(error: Exception) -> str:
    """Why FFmpeg failed. Its full message would quote the URL, password and all."""
    if isinstance(error, av.ExitError):
        return f"no data for {TIMEOUT_SECONDS:g} seconds"
    return getattr(error, "strerror", None) or str(error)
