"""The cameras file. No message quotes a value from it, since any might hold a password."""

import os
import re
from collections.abc import Mapping
from typing import Annotated, Any
from urllib.parse import quote

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError

from clearway.config.parsing import parse_yaml
from clearway.media.video import source as sources
from clearway.runtime import storage
from clearway_models.errors import ClearwayError, suggestion
from clearway_models.settings import Settings

LONGEST_NAME = 48  # With the time, it must fit a file name.
UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
UNIT = r"[smhdw]|(?:sec|second|min|minute|hr|hour|day|week)s?"
SPAN = re.compile(rf"(\d{{1,9}}(?:\.\d+)?) ?({UNIT})(?![a-z]) ?")
VARIABLE = re.compile(r"\$\{(\w+)\}")
# A password with /, ? or # in it, which would end the host too early.
RAW_PASSWORD = re.compile(r"(\w+://[^:/?#@\[]+:)(?!\d+(?:[/?]|$))([^@]*[/?#].*)(@[^@]+)")


def _seconds(text: Any) -> float:
    if not isinstance(text, str) or SPAN.sub("", text):
        raise ValueError("expected a number with a unit: 30s, 10m, 12h, 14d or 2w")
    return sum(float(count) * UNITS[unit[0]] for count, unit in SPAN.findall(text))


def _size(text: Any) -> tuple[int, int]:
    sides = re.fullmatch(r"(\d{2,4}) *[xX\u00d7] *(\d{2,4})", str(text))
    if not sides:
        raise ValueError("expected WIDTHxHEIGHT, as in 1280x720")
    return int(sides[1]), int(sides[2])


def _escaped(address: str) -> str:
    raw = RAW_PASSWORD.fullmatch(address)
    return raw[1] + quote(raw[2], safe="%") + raw[3] if raw else address


def _source(address: str) -> str:
    known = {"", "file", "s3", *sources.STREAM_SCHEMES, *sources.WEB_SCHEMES}
    if sources.scheme(address) not in known or re.match(r"(rt[sm]p|http)s?:(?!//)", address):
        raise ValueError("expected a video file, a device, or an address such as rtsp://HOST/PATH")
    return _escaped(address)


def _recorder(address: str) -> str:
    if not sources.is_server(address):
        raise ValueError("expected an rtsp://, rtsps://, rtmp:// or rtmps:// address")
    return _escaped(address)


def _folder(uri: str) -> str:
    if sources.is_url(uri):
        raise ValueError("expected a folder or a bucket; a stream's address goes under `publish`")
    return uri


Span = Annotated[float, BeforeValidator(_seconds), Field(ge=1)]


class Recording(Settings):
    to: Annotated[str, AfterValidator(_folder)]
    every: Span = 600
    keep: Span | None = None


class Treatment(Settings):
    """What the file sets for every camera, and each may set for itself."""

    model: str = "default"
    strength: float = Field(default=1.0, ge=0, le=2)
    size: Annotated[tuple[int, int], BeforeValidator(_size)] | None = None
    rate: float | None = Field(default=None, gt=0)
    skip_clear: bool = True


class CameraSettings(Treatment):
    source: Annotated[str, AfterValidator(_source)] = Field(repr=False)
    publish: Annotated[str, AfterValidator(_recorder)] | None = Field(default=None, repr=False)
    record: Recording | None = None


class SiteSettings(Treatment):
    cameras: dict[str, CameraSettings] = Field(default_factory=dict)

    @property
    def models(self) -> list[str]:
        return [*dict.fromkeys(each.model for each in (self, *self.cameras.values()))]


def read_settings(file: str | None, model: str | None = None) -> SiteSettings:
    """`model` stands in for the file's own top-level one."""
    tree: dict[str, Any] = _read_tree(file) if file else {}
    tree |= {"model": model} if model else {}
    shared = {key: tree[key] for key in Treatment.model_fields if key in tree}
    cameras = tree.get("cameras", {})
    try:
        Treatment.model_validate(shared)  # So that a fault here is not blamed on each camera.
        if isinstance(cameras, dict):
            tree["cameras"] = {name: shared | own for name, own in cameras.items()}
        site = SiteSettings.model_validate(tree)
    except ValidationError as error:
        raise ClearwayError(f"{file}: " + "\n  ".join(map(_describe, error.errors()))) from None
    published = [each.publish for each in site.cameras.values() if each.publish]
    for name, camera in site.cameras.items():
        if not (name.isprintable() and name.strip(". ") and len(name) <= LONGEST_NAME):
            raise ClearwayError(
                f"{file}: a camera's name needs 1 to {LONGEST_NAME} printable characters, "
                f"and more than dots, not {name[: LONGEST_NAME + 1]!r}"
            )
        if published.count(camera.publish or "") > 1 or camera.publish == camera.source:
            raise ClearwayError(f"{file}: cameras.{name}.publish: that address is already in use")
    return site


def _read_tree(file: str) -> dict[str, Any]:
    text = storage.read_bytes(file)
    parse_yaml(text, file)  # Refuses a repeated key.
    tree = parse_yaml(text, file, typed=False)  # Cameras may be called `01` or `no`.
    if not isinstance(tree, dict):
        raise ClearwayError(f"{file}: expected `cameras:`, with a name and a `source:` for each")
    tree = _filled(tree, f"{file}: ")
    folder = os.path.dirname(storage.absolute(file))

    def locate(group: Any, key: str) -> None:
        """A relative path starts at the file, so that a service finds it from any folder."""
        value = group.get(key) if isinstance(group, dict) else None
        if isinstance(value, str) and not re.match(r"\w+:|[/~]", value):
            path = storage.join(folder, value)
            group[key] = path if key != "model" or storage.exists(path) else value

    locate(tree, "model")
    cameras = tree.get("cameras")
    for name, camera in cameras.items() if isinstance(cameras, dict) else ():
        camera = cameras[name] = camera if isinstance(camera, dict) else {"source": camera}
        locate(camera, "source")
        locate(camera, "model")
        locate(camera.get("record"), "to")
    return tree


def _filled(value: Any, key: str) -> Any:
    """With `${NAME}` replaced from the environment. A key without a value counts as left out."""
    if isinstance(value, dict):
        keep_empty = key.endswith(": cameras.")
        return {
            name: _filled(each, f"{key}{name}.") if each not in ("", "null", "~") else {}
            for name, each in value.items()
            if keep_empty or each not in ("", "null", "~")
        }
    if not isinstance(value, str):
        return value

    def replacement(found: re.Match[str]) -> str:
        if not (text := os.environ.get(found[1])):
            raise ClearwayError(f"{key[:-1]}: the environment variable {found[1]} is not set")
        before, after = value[: found.start()], value[found.end() :]
        in_login = re.fullmatch(r"\w+://[^/]*:[^/]*", before) and re.match(r"[^/]*@", after)
        in_query = sources.is_url(before) and re.search(r"\?.*=$", before)
        return quote(text, safe="") if in_login or in_query else text

    return VARIABLE.sub(replacement, value.strip())


def _describe(fault: Mapping[str, Any]) -> str:
    *groups, last = map(str, fault["loc"])
    key = ".".join([*groups, last])
    if fault["type"] == "extra_forbidden":
        owner: type[Settings] = (SiteSettings, SiteSettings, CameraSettings, Recording)[len(groups)]
        return f"unknown key '{key}'; {suggestion(last, owner.model_fields)}"
    if fault["type"] in ("model_type", "dict_type"):
        example = "{to: FOLDER, every: 10m, keep: 14d}" if groups else "{pier: {source: ADDRESS}}"
        return f"{key}: expected keys and values, as in {example}"
    return f"{key}: {fault['msg'].removeprefix('Value error, ')}"
