"""Runs a site's cameras and its HTTP interface."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from clearway.serving.access import bound, token_for
from clearway.serving.settings import SiteSettings

if TYPE_CHECKING:
    from clearway.serving.health import Health

ENVIRONMENT = {
    "OMP_WAIT_POLICY": "PASSIVE",  # Threads that spin would take the other cameras' time.
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "10",  # A request that hangs must not hide a promotion.
}


class Service(NamedTuple):
    url: str
    health: Health


@contextmanager
def serving(settings: SiteSettings, host: str, port: int, device: str | None) -> Iterator[Service]:
    token = token_for(host)
    with ExitStack() as stack:
        listener = stack.enter_context(bound(host, port))
        for name, value in ENVIRONMENT.items():
            os.environ.setdefault(name, value)

        # These import torch, for which a mistake in the command should not wait.
        from clearway.cluster.environment import cluster_address
        from clearway.restoration.restorer import choose_device
        from clearway.serving.health import Health
        from clearway.serving.models import Model
        from clearway.serving.photos import PhotoRequests
        from clearway.serving.site import LocalSite, Site, share_machine
        from clearway.serving.threads import started
        from clearway.serving.web import Web, listening

        cameras = settings.cameras
        spread = bool(cameras) and cluster_address() is not None
        share_machine(0 if spread else len(cameras))
        own_device = "cpu" if spread else str(choose_device(device))
        models = {name: Model(name, own_device) for name in settings.models}
        stack.callback((stop := threading.Event()).set)
        for model in models.values():
            model.load()
            started("follow", partial(model.follow, stop))

        site: Site
        if spread:
            from clearway.cluster.session import ray_session
            from clearway.serving.spread import SpreadSite

            stack.enter_context(ray_session())
            site = SpreadSite(cameras, models, device)
        else:
            site = LocalSite(cameras, models)
        stack.enter_context(closing(site))

        health = Health(site, models)
        photos = PhotoRequests(models[settings.model], settings.strength, bool(cameras))
        stack.enter_context(listening(Web(health, cameras, photos), listener, token))
        shown = f"[{host}]" if ":" in host else host
        yield Service(f"http://{shown}:{listener.getsockname()[1]}", health)
