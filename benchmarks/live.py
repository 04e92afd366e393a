"""The delay that `clearway serve` adds, from a camera's RTSP stream to the one that it publishes.

    PYTHONPATH=tests python -m benchmarks.live --cameras 4 --size 640x360 [--photo FILE]

It needs what the tests need. The camera, MediaMTX and the viewer share the machine with the server.
"""

import argparse
import json
import tempfile
import threading
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from clearway.media.video.reader import open_video
from clearway.runtime.timing import Size
from cluster.processes import start_clearway
from serving.rig import BITS, Client, number_of, watched, weather
from video.cameras import MediaMtx

RATE, SETTLING_SECONDS = 10, 4


def measure(options: argparse.Namespace, stack: ExitStack) -> dict[str, Any]:
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    server = stack.enter_context(MediaMtx(folder))
    scene, taken = weather(0.3, *Size.parse(options.size)), {}

    def picture(number: int) -> np.ndarray:
        taken[number % 2**BITS] = time.monotonic()
        return scene(number)

    stack.enter_context(server.camera("camera", RATE, pictures=picture))
    source, names = server.address("rtsp", "camera"), list(map(str, range(options.cameras)))
    cameras = {n: {"source": source, "publish": server.address("rtsp", n)} for n in names}
    (folder / "site.yaml").write_text(yaml.safe_dump({"cameras": cameras}))
    running = stack.enter_context(start_clearway("serve", folder / "site.yaml", "--port", 0))
    client = Client(json.loads(running.until(lambda: running.stdout, "the server"))["url"])
    watched(cameras[names[-1]]["publish"], 1)
    done, answers, delays = threading.Event(), [], []

    def post() -> None:
        while not done.is_set():
            answers.append(client.post(options.photo.read_bytes()).elapsed.total_seconds())

    posters = [threading.Thread(target=post) for _ in range(4 if options.photo else 0)]
    with open_video(cameras[names[-1]]["publish"]) as reader:
        reader.stream.cctx.thread_count = 1
        for poster in posters:
            poster.start()
        began = time.monotonic() + SETTLING_SECONDS
        for frame in reader.frames():
            if (now := time.monotonic()) < began:
                before, counted = client.get("/health").json()["cameras"], time.monotonic()
            elif now < began + options.seconds:
                delays.append(now - taken[number_of(frame.to_ndarray(format="rgb24"))])
            else:
                break
    after, seconds = client.get("/health").json()["cameras"], time.monotonic() - counted
    done.set()
    for poster in posters:
        poster.join()
    rates = [(after[name]["restored"] - before[name]["restored"]) / seconds for name in names]
    return {
        "restored_frames_a_second": np.round(rates, 1).tolist(),
        "delay_median_and_worst": np.quantile(delays, [0.5, 1]).round(3).tolist(),
        "request_seconds": round(float(np.median(answers)), 2) if answers else None,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cameras", type=int, default=4)
    parser.add_argument("--size", default="640x360")
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--photo", type=Path, help="four clients post this meanwhile")
    with ExitStack() as stack:
        print(json.dumps(measure(parser.parse_args(), stack)))
