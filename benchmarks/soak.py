"""Serves small cameras for an hour while they, and the recorder, are killed at random.

    PYTHONPATH=tests python -m benchmarks.soak FOLDER [--minutes 60]

It needs what the tests need. FOLDER gets the log, a sample every ten seconds, and the segments.
"""

import argparse
import json
import random
import signal
import statistics
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import av
import psutil
import requests
import yaml

from cluster.processes import start_clearway
from serving.rig import CLEAR, FOGGY, Client, WebCamera, as_jpeg, frames_in, weather
from video.cameras import MediaMtx

RATE = 2
WARM_UP_SECONDS = 300


def sample(process: psutil.Process) -> dict[str, float]:
    return {
        "memory_mb": process.memory_info().rss / 2**20,
        "children_mb": sum(each.memory_info().rss for each in process.children()) / 2**20,
        "threads": process.num_threads(),
        "open_files": process.num_fds(),
        "cpu_seconds": sum(process.cpu_times()[:4]),
    }


def soak(folder: Path, minutes: float, stack: ExitStack) -> dict[str, Any]:
    for name in ("cameras", "recorder"):
        (folder / name).mkdir(parents=True)
    cameras, recorder = (stack.enter_context(MediaMtx(folder / n)) for n in ("cameras", "recorder"))
    web, plugged = stack.enter_context(WebCamera(FOGGY, RATE)), stack.enter_context(ExitStack())
    kept = {"to": str(folder / "segments"), "every": "30s"}
    site = {
        "pier": {"source": cameras.address("rtsp", "pier"), "record": kept},
        "gate": {"source": web.url, "record": kept, "publish": recorder.address("rtsp", "gate")},
        "yard": {"source": cameras.address("rtmp", "pier"), "record": kept | {"keep": "5m"}},
    }
    site["yard"] |= {"publish": recorder.address("rtmp", "yard"), "strength": 0}
    (folder / "site.yaml").write_text(yaml.safe_dump({"cameras": site}))
    running = stack.enter_context(start_clearway("serve", folder / "site.yaml", "--port", 0))
    client = Client(json.loads(running.until(lambda: running.stdout, "the server"))["url"])
    dice, faults, samples = random.Random(0), Counter[str](), []

    def heal() -> None:
        web.mode = "on"
        recorder.running.process.send_signal(signal.SIGCONT)
        for server in (cameras, recorder):
            if server.running.process.poll() is not None:
                server.start()

    def replug() -> None:
        plugged.close()
        size = dice.choice([(128, 72), (96, 72), (160, 90)])
        pictures = weather(dice.choice([0.3, 1, 1]), *size)
        plugged.enter_context(cameras.camera("pier", RATE, pictures=pictures))

    harms = {
        "camera unplugged": plugged.close,
        "camera server killed": cameras.kill,
        "recorder killed": recorder.kill,
        "recorder hung": lambda: recorder.running.process.send_signal(signal.SIGSTOP),
        "web camera off": lambda: setattr(web, "mode", "off"),
        "web camera stalled": lambda: setattr(web, "mode", "stalled"),
        "web camera sends garbage": lambda: setattr(web, "mode", "garbage"),
    }
    replug()
    began, harm = time.monotonic(), ""
    while time.monotonic() - began < minutes * 60:
        if harm:
            heal()
            web.pictures = dice.choice([FOGGY, CLEAR, CLEAR])
            if harm.startswith("camera"):
                replug()
        harm = dice.choice(list(harms)) if not harm and dice.random() < 0.5 else ""
        if harm:
            harms[harm]()
            faults[harm] += 1
        time.sleep(dice.uniform(5, 15))
        (
            client.get("/metrics"),
            client.get("/cameras/pier/snapshot.jpg"),
            client.post(as_jpeg(FOGGY(0))),
        )
        with (
            suppress(requests.RequestException),
            client.get("/cameras/gate/stream.mjpg", stream=True) as stream,
        ):
            next(stream.iter_content(4096))
        samples.append({"seconds": time.monotonic() - began, **sample(psutil.Process(running.pid))})
        with (folder / "samples.jsonl").open("a") as file:
            print(json.dumps(samples[-1]), file=file)
    heal()
    replug()
    health = {name: client.more_frames(name) for name in site}
    running.process.terminate()
    (folder / "log.txt").write_text((done := running.finish()).stderr)

    segments, played, broken = sorted((folder / "segments").iterdir()), Counter[str](), []
    for segment in segments:
        try:
            frames = frames_in(segment)
        except av.FFmpegError:
            frames = []
        played[segment.name.partition("_")[0]] += len(frames)
        broken += [segment.name] if not frames or any(f.is_corrupt for f in frames) else []
    steady = [each for each in samples if each["seconds"] > WARM_UP_SECONDS] or samples
    fifth = max(1, len(steady) // 5)
    return {
        "minutes": round(samples[-1]["seconds"] / 60, 1),
        "exit_status": done.returncode,
        "faults": faults,
        "frames": {name: each["frames"] for name, each in health.items()},
        "frames_in_segments": played,
        "segments": len(segments),
        "broken_segments": broken,
        "first_and_last_fifth": {
            key: [
                statistics.median(s[key] for s in part)
                for part in (steady[:fifth], steady[-fifth:])
            ]
            for key in ("memory_mb", "children_mb", "threads", "open_files")
        },
        "cores": round(samples[-1]["cpu_seconds"] / samples[-1]["seconds"], 2),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--minutes", type=float, default=60)
    options = parser.parse_args()
    with ExitStack() as stack:
        print(json.dumps(soak(options.folder.absolute(), options.minutes, stack), indent=2))
