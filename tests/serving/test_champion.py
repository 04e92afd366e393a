import numpy as np
import pytest
import torch

import clearway
from clearway.registry.client import connect, experiment_id
from clearway.registry.versions import register
from clearway.serving.models import Model
from clearway_models.networks.base import Network
from serving.rig import FOGGY, WebCamera
from support import random_weights


@pytest.fixture
def crown():
    """Registers weights, and makes them the champion."""
    client = connect()

    def run(data):
        version = register("site", data, client.create_run(experiment_id(client)).info.run_id)
        client.set_registered_model_alias("site", "champion", version.rpartition("/")[2])
        return version

    run.client = client
    return run


def test_cameras_follow_the_champion_but_never_a_broken_one(serve, crown):
    sound, broken = random_weights("default"), random_weights("default", 1)
    for tensor in broken.state.values():
        tensor.fill_(1e30)
    first = crown(sound.to_bytes())
    with WebCamera(rate=4) as source:
        site = serve({"a": {"source": source.url}}, model="models:/site@champion")
        site.until("a", model=first, state="live")
        second = crown(random_weights("default", 2).to_bytes())
        site.until("a", model=second)
        for data, cause in [(broken.to_bytes(), "NaN"), (b"not weights", "models:/site/4")]:
            crown(data)
            health = site.until("a", lambda health, cause=cause: cause in str(health["errors"]))
            assert health["model"] == second and f"{second} is running" in health["last_error"]
            assert not site.get("/health").json()["ok"]
        crown.client.set_registered_model_alias("site", "champion", "1")
        site.until("a", model=first, errors=[])
        health = site.more_frames("a", 1)
    assert health["restored"] >= health["frames"] - 1 and source.connections == 1
    with pytest.raises(clearway.ClearwayError, match="sight"):
        serve(model="models:/sight@champion")


def test_the_shipped_model_stands_in_while_the_registry_is_down(serve, monkeypatch, closed_port):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{closed_port}")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    (model,) = serve(model="models:/site@champion").get("/health").json()["models"].values()
    assert model["version"] == "default" and "no answer" in model["error"]


class FailsOnRealFrames(Network):
    def restore(self, tile, context, window=None):
        return tile * torch.nan if tile.shape[3] == FOGGY(0).shape[1] else tile


def test_a_model_that_gives_nan_only_later_gives_way_to_the_one_before(serve, monkeypatch):
    made, usual = [], Model.load
    monkeypatch.setattr(Model, "load", lambda self: made.append(self) or usual(self))
    with WebCamera() as source:
        site = serve({"a": {"source": source.url}})
        site.more_frames("a")
        made[0].offer("newer", FailsOnRealFrames())
        health = site.until("a", lambda health: health["errors"], model="clahe")
        assert "newer: the model gave values that are not finite" in health["last_error"]
        health = site.more_frames("a")
        assert health["restored"] >= health["frames"] - 1 and np.ptp(site.snapshot("a"))
