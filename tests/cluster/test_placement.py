"""Placements for clusters of any shape, from what Ray would say of their nodes."""

import pytest

from clearway.cluster import environment
from clearway.cluster import session as runtime
from clearway.cluster.placement import Placement, place
from clearway_models.errors import ClearwayError


@pytest.fixture
def cluster_of(monkeypatch):
    def describe(*nodes, autoscaled=""):
        listed = [{"Alive": True, "Resources": {"CPU": cpus, "GPU": gpus}} for cpus, gpus in nodes]
        gone = {"Alive": False, "Resources": {"CPU": 64, "GPU": 8}}
        monkeypatch.setattr("ray.nodes", lambda: [*listed, gone])
        monkeypatch.setenv("RAY_ADDRESS", "127.0.0.1:1")
        monkeypatch.setenv("CLEARWAY_AUTOSCALED_GPUS", str(autoscaled))

    return describe


def test_the_device_can_be_chosen(cluster_of):
    cluster_of((8, 2))
    assert place(None, device="cpu") == Placement(1, False, 8)
    assert place(None, device="cuda") == Placement(2, True, 1)
    cluster_of((8, 0))
    with pytest.raises(ClearwayError, match="cannot train on 'cuda'; choose from: cpu"):
        place(None, device="cuda")


def test_each_gpu_gets_a_worker(cluster_of):
    cluster_of((4, 0), (32, 4), (32, 4))
    assert place(None) == Placement(8, True, 1)
    assert place(None, jobs=4) == Placement(2, True, 1)
    with pytest.raises(ClearwayError, match="9 workers need a GPU each, and there are only 8"):
        place(9)


def test_cpu_workers_share_the_cores_of_their_node(cluster_of):
    cluster_of((0, 0), (8, 0), (16, 0))
    assert place(None) == Placement(1, False, 8)
    assert place(4) == Placement(4, False, 4)


def test_gpus_that_are_yet_to_be_started_count(cluster_of):
    cluster_of((0, 0), autoscaled=16)
    assert place(None) == Placement(1, True, 1)
    assert place(16) == Placement(16, True, 1)
    with pytest.raises(ClearwayError, match="only 16"):
        place(17)
    with pytest.raises(ClearwayError, match="/runs is on one node's disk"):
        runtime.require_shared("s3://bucket/data", "/runs")
    cluster_of((0, 0), autoscaled="many")
    with pytest.raises(ClearwayError, match=r"CLEARWAY_AUTOSCALED_GPUS: .* not 'many'"):
        place(1)


def test_a_disk_that_all_nodes_mount_is_accepted_when_declared(cluster_of, monkeypatch):
    cluster_of((2, 0), (2, 0))
    with pytest.raises(ClearwayError, match="CLEARWAY_SHARED_DISK=1"):
        runtime.require_shared("/mnt/runs")
    monkeypatch.setenv("CLEARWAY_SHARED_DISK", "1")
    runtime.require_shared("/mnt/runs")


@pytest.mark.parametrize("address", ["", "head:6379"])
def test_only_a_private_ray_is_kept_to_loopback(address, monkeypatch):
    monkeypatch.setattr("os.environ", settings := {"RAY_ADDRESS": address})
    environment.apply_defaults()
    assert settings["RAY_USAGE_STATS_ENABLED"] == "0"
    assert settings.keys() & environment.LOOPBACK == (set() if address else {*environment.LOOPBACK})
