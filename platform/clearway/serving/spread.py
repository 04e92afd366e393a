"""Cameras shared out over a Ray cluster. The driver follows the registry, and sends the models."""

import threading
import time
import uuid
from collections import Counter
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

from clearway.cluster.actors import Actor, Unavailable, node_id, nodes_for
from clearway.cluster.session import require_shared
from clearway.media.video.source import camera as device_of
from clearway.serving.camera import COUNTS, UNSTARTED
from clearway.serving.models import Model
from clearway.serving.settings import CameraSettings
from clearway.serving.site import CLOSING_SECONDS, LocalSite, Snapshot, share_machine
from clearway.serving.threads import started
from clearway_models.networks.base import Network

REPORT_SECONDS, SILENCE_SECONDS = 0.5, 3.0
MOVING = "its node does not answer; Ray will start the camera on another"


class CameraNode:
    """The actor. After a restart it has no models, and its first report asks for them."""

    def __init__(self, cameras: Mapping[str, CameraSettings], device: str | None) -> None:
        share_machine(len(cameras))
        self.cameras, self.life = cameras, uuid.uuid4().hex
        self.models = {each.model: Model(each.model, device) for each in cameras.values()}
        self.site: LocalSite | None = None

    def report(self, updates: Mapping[str, tuple[str, Network]]) -> dict[str, Any]:
        for name, update in updates.items():
            self.models[name].offer(*update)
        if updates and not self.site:
            for model in self.models.values():
                model.require()
            self.site = LocalSite(self.cameras, self.models)
        cameras = self.site.health() if self.site else {}
        return {
            "life": self.life,
            "models": {name: self.site and model.offered for name, model in self.models.items()},
            "cameras": {name: each | {"node": node_id()} for name, each in cameras.items()},
        }

    def snapshot(self, *request: Any) -> Snapshot | None:
        return self.site.snapshot(*request) if self.site else None

    def close(self) -> None:
        if self.site:
            self.site.close()


class Group:
    """The driver's view of one actor. Its counts go on rising when the actor starts again."""

    def __init__(self, actor: Actor, names: list[str], models: Mapping[str, Model]) -> None:
        self.actor, self.models = actor, models
        self.heard, self.error = 0.0, MOVING
        self._cameras = dict.fromkeys(names, UNSTARTED)
        self._earlier: dict[str, Counter[str]] = {name: Counter() for name in names}

    @property
    def silent(self) -> bool:
        return time.monotonic() - self.heard > SILENCE_SECONDS

    def watch(self, stop: threading.Event) -> None:
        life = None
        held: dict[str, str | None] = {}
        while not stop.wait(REPORT_SECONDS):
            wanted = {name: self.models[name].current for name in held}
            updates = {
                name: (loaded.version, loaded.restorer.network)
                for name, loaded in wanted.items()
                if loaded.version != held[name]
            }
            try:
                report = self.actor.call("report", updates)
            except Unavailable as error:
                self.error, held = str(error), {}
                continue
            if report["life"] != life:
                life = report["life"]
                for name, camera in self._cameras.items():
                    self._earlier[name] = Counter({key: camera[key] for key in COUNTS})
            held = report["models"]
            for name, camera in report["cameras"].items():
                counts = {key: camera[key] + self._earlier[name][key] for key in COUNTS}
                self._cameras[name] = camera | counts
                self.heard, self.error = time.monotonic(), MOVING

    def health(self) -> dict[str, dict[str, Any]]:
        if not self.silent or (not self.heard and self.error == MOVING):
            return self._cameras.copy()
        down = {"state": "down", "rate": 0.0, "age": None, "errors": [self.error]}
        return {name: camera | down for name, camera in self._cameras.items()}


class SpreadSite:
    """An actor for each node, so that a node holds one copy of each model."""

    def __init__(
        self, cameras: Mapping[str, CameraSettings], models: Mapping[str, Model], device: str | None
    ) -> None:
        for camera in cameras.values():
            device_path = device_of(camera.source)
            require_shared(device_path[1] if device_path else camera.source)
            require_shared(*([camera.record.to] if camera.record else []))
        nodes, gpu = nodes_for(device)
        self._stop = threading.Event()
        self._models = {name: models[each.model] for name, each in cameras.items()}
        self._groups: dict[str, Group] = {}
        for first in range(min(nodes, len(cameras))):
            names = list(cameras)[first::nodes]
            own = {name: cameras[name] for name in names}
            group = Group(Actor(CameraNode, own, device if gpu else "cpu", gpu=gpu), names, models)
            self._groups |= dict.fromkeys(names, group)
            started("watch", partial(group.watch, self._stop))

    def health(self) -> dict[str, dict[str, Any]]:
        cameras = {name: self._groups[name].health()[name] for name in self._models}
        for name, model in self._models.items():
            if error := model.error:
                cameras[name] = cameras[name] | {"errors": [*cameras[name]["errors"], error]}
        return cameras

    def snapshot(self, name: str, view: str, width: int | None, seen: int) -> Snapshot | None:
        group = self._groups[name]
        with suppress(Unavailable):
            if not group.silent:
                return group.actor.call("snapshot", name, view, width, seen, timeout=2)
        return None

    def close(self) -> None:
        def close(group: Group) -> None:
            with suppress(Unavailable):
                group.actor.call("close", timeout=1 if group.silent else CLOSING_SECONDS + 1)

        self._stop.set()
        with ThreadPoolExecutor() as threads:
            list(threads.map(close, set(self._groups.values())))
