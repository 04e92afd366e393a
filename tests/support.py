"""Helpers shared by the tests."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from clearway_models.networks import build_network
from clearway_models.weights import Weights

ROOT = Path(__file__).parent.parent


def clearway(*arguments, env=None, cwd=None, timeout=400):
    """Run the command line in its own process, as a user does."""
    return subprocess.run(
        [sys.executable, "-m", "clearway", *map(str, arguments)],
        capture_output=True,
        text=True,
        env={**os.environ, **(env or {})},
        cwd=cwd,
        timeout=timeout,
    )


def result_of(*arguments, **options):
    """The JSON result of a command that must succeed."""
    done = clearway(*arguments, "--json", **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def assert_refused(done, *words):
    assert done.returncode != 0
    assert "Traceback" not in done.stderr, done.stderr
    for word in words:
        assert str(word) in done.stderr, done.stderr


def random_weights(name, seed=0):
    """Untrained weights that change a picture, even for a network that starts as the identity."""
    torch.manual_seed(seed)
    network = build_network(name)
    with torch.no_grad():
        for parameter in network.parameters():
            if not parameter.any():
                parameter.normal_(0, 0.01)
    return Weights(name, {}, network.state_dict())


def scene(seed, height=48, width=64):
    """A smooth, colourful picture with some edges, different for each seed."""
    random = np.random.default_rng(seed)
    blobs = Image.fromarray(random.integers(0, 256, (4, 5, 3), np.uint8))
    blocks = Image.fromarray(random.integers(0, 256, (6, 8, 3), np.uint8))
    size = (width, height)
    smooth, edged = np.float32(blobs.resize(size)), np.float32(blocks.resize(size, Image.NEAREST))
    # Stored samples depend on this rounding, which `Image.blend` has changed before.
    return (smooth + 0.3 * (edged - smooth)).astype(np.uint8)


def photo_folder(folder, count=6, height=48, width=64):
    folder.mkdir(parents=True, exist_ok=True)
    for index in range(count):
        Image.fromarray(scene(index, height, width + 2 * index)).save(folder / f"p{index}.png")
    return folder
