"""`clearway serve` as a process: killed, stopped, and spread over nodes that die."""

import json
import secrets
import signal
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import pytest
import yaml

from clearway.media.photos import FORMATS, Photo, encode_photo
from clearway.registry.client import connect, experiment_id
from clearway.registry.versions import register
from cluster.processes import (
    Background,
    assert_all_end,
    family,
    kill,
    listening_hosts,
    start_clearway,
)
from serving.rig import FOGGY, PASSWORD, Client, WebCamera, frames_in, number_of
from support import ROOT, random_weights
from video.cameras import MediaMtx

pytestmark = pytest.mark.slow


@contextmanager
def served(folder, cameras, **options):
    (folder / "site.yaml").write_text(yaml.safe_dump({"model": "clahe", "cameras": cameras}))
    with start_clearway("serve", folder / "site.yaml", "--port", 0, **options) as running:
        yield running, Client(json.loads(running.until(lambda: running.stdout, "serving"))["url"])


def test_a_kill_loses_two_seconds_at_most_and_a_stop_nothing(tmp_path):
    with MediaMtx(tmp_path) as recorder, WebCamera() as source, WebCamera() as hung:
        camera = {"source": source.url, "record": {"to": "kept", "every": "1w"}}
        cameras = {"a": camera | {"publish": recorder.address("rtsp", "a")}}
        with served(tmp_path, cameras) as (running, site):
            site.more_frames("a", 30)
            assert listening_hosts(running.pid) == {"127.0.0.1"}
            members, loaded = family(running.pid), psutil.Process(running.pid).memory_maps()
            assert not any("hunter2" in " ".join(each.cmdline()) for each in members)
            assert not any("_raylet" in each.path or "sqlalchemy" in each.path for each in loaded)
            killed = time.monotonic()
            running.process.kill()
            assert_all_end(members)
        (partial,) = (tmp_path / "kept").iterdir()
        last = number_of(frames_in(partial)[-1].to_ndarray(format="rgb24"))
        assert killed - source.sent[last] < 2

        with served(tmp_path, cameras | {"hung": {"source": hung.url}}) as (running, site):
            site.more_frames("hung")
            hung.mode = "stalled"
            recorder.running.process.send_signal(signal.SIGSTOP)
            frames = site.more_frames("a", 10)["frames"]
            running.process.terminate()
            done = running.finish()
        assert done.returncode == 0 and "Traceback" not in done.stderr
    first, second = sorted((tmp_path / "kept").iterdir())
    assert "partial" not in first.name + second.name and len(frames_in(second)) > frames / 2


def test_the_small_image_outlasts_its_registry(tmp_path, mlflow_server, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", mlflow_server.url)
    client = connect()
    run = client.create_run(experiment_id(client)).info.run_id
    version = register("served", random_weights("default").to_bytes(), run)
    client.set_registered_model_alias("served", "champion", "1")
    mlflow_server.kill()
    script = [sys.executable, "-P", ROOT / "tests/serving/only_served_packages.py"]
    options = ["--model", "models:/served@champion", "--port", 0, "--json"]
    with Background(*script, "serve", *options) as running:
        site = Client(json.loads(running.until(lambda: running.stdout, "serving"))["url"])
        assert not site.get("/health").json()["ok"]
        for format in FORMATS:
            assert site.post(encode_photo(Photo(FOGGY(0), format))).ok
        mlflow_server.start()
        running.until(lambda: site.get("/health").json()["ok"], "the champion")
        assert version in site.get("/health").text


def test_cameras_spread_over_nodes_and_move_when_one_dies(tmp_path):
    with TemporaryDirectory(dir="/tmp") as folder, WebCamera() as source:  # Short, for sockets.
        env = {"HOME": folder, "RAY_TMPDIR": folder, "RAY_AUTH_TOKEN": secrets.token_hex(32)}
        command = [sys.executable, "-P", ROOT / "tests/cluster/two_nodes.py", f"{folder}/second"]
        with Background(*command, env=env, cwd=ROOT) as nodes:
            started = json.loads(nodes.until(lambda: nodes.stdout, "the nodes"))
            env |= {"RAY_ADDRESS": started["address"]}
            cameras = {name: {"source": source.url} for name in "abc"}
            with served(tmp_path, cameras, env=env) as (running, site):
                before = {name: site.more_frames(name) for name in cameras}
                assert len({each["node"] for each in before.values()}) == 2
                name = next(n for n, each in before.items() if each["node"] == started["second"])
                kill(family(started["pids"][1]))
                site.until(name, state="down")
                assert site.get(f"/cameras/{name}/snapshot.jpg").status_code == 503
                moved = site.until(name, state="live")
                assert moved["node"] != started["second"] and moved["model"] == "clahe"
                assert moved["frames"] > before[name]["frames"] and site.snapshot(name).size
                running.process.terminate()
                assert running.finish().returncode == 0
        for log in Path(folder, "ray/session_latest/logs").rglob("*.*"):
            text = log.read_text(errors="replace") if log.is_file() else ""
            assert PASSWORD not in text and source.url not in text, log
