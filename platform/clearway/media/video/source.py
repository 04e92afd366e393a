"""Tells video files, cameras and streams apart by name alone, without importing PyAV."""

import os
import re
from pathlib import PurePosixPath

from clearway.media.photos import is_photo

VIDEO_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".flv", ".wmv", ".ogv", ".mxf"),
    *(".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".y4m", ".h264", ".h265", ".hevc", ".mjpeg"),
    *(".dav", ".264", ".265", ".avc", ".asf", ".m2t", ".m2v", ".vob", ".tod", ".dv", ".mjpg"),
    *(".3g2", ".f4v", ".qt", ".divx", ".ivf"),
}
STREAM_SCHEMES = {"rtsp", "rtsps", "rtmp", "rtmps", "rtp", "tcp", "udp"}
WEB_SCHEMES = {"http", "https"}  # These serve files and streams alike.
PUBLISH_MUXERS = {"rtsp": "rtsp", "rtsps": "rtsp", "rtmp": "flv", "rtmps": "flv"}
CAMERA_DRIVERS = {"v4l2", "avfoundation", "dshow"}


def scheme(source: str) -> str:
    return source.partition("://")[0].lower() if "://" in source else ""


def is_url(source: str) -> bool:
    """Whether FFmpeg fetches `source` itself. Other URIs go through fsspec."""
    return scheme(source) in STREAM_SCHEMES | WEB_SCHEMES


def is_server(destination: str) -> bool:
    """Whether a video can be published there."""
    return scheme(destination) in PUBLISH_MUXERS


def suffix(source: str) -> str:
    return PurePosixPath(source.partition("?")[0] if is_url(source) else source).suffix.lower()


def camera(source: str) -> tuple[str, str] | None:
    """The driver and the device, if `source` is `/dev/video0` or `DRIVER:DEVICE`."""
    if source.startswith(("/dev/video", "/dev/v4l/")):
        return "v4l2", source
    driver, _, device = source.partition(":")
    return (driver, device) if driver in CAMERA_DRIVERS and device else None


def label(source: str) -> str:
    """`source` for messages. Cameras take passwords in a URL's path and query too, so those go."""
    if not is_url(source):
        return re.sub(r"(?<=://).*@", "", source)
    address = source.partition("://")[2]
    # An @ after a slash is in a password or in the query, and nothing says which.
    plain = re.fullmatch(r"(?:[^/?#]*@)?([\w.\-]+|\[[\w:]+\])(:\d+)?([/?][^@]*)?", address)
    if not plain:
        return f"the {scheme(source)} source"
    host, port, rest = plain.groups("")
    name = rest.partition("?")[0].rpartition("/")[2]
    shown = re.fullmatch(r"[\w.\-]+", name) and suffix(name) in VIDEO_SUFFIXES
    return f"{scheme(source)}://{host}{port}" + (f"/.../{name}" if shown else "")


def is_video(source: str) -> bool:
    """Whether `source` names a video file, a camera or a stream. Nothing is opened."""
    if is_url(source):  # A camera's web address need not end in anything.
        return not is_photo(source.partition("?")[0])
    named = suffix(source) in VIDEO_SUFFIXES
    return camera(source) is not None or (named and not os.path.isdir(source))
