import os
import subprocess
import sys

import pytest
import torch
from PIL import Image

from clearway_models.networks import NETWORKS
from support import scene

SCRIPT = """
import sys
from clearway.registry.resolve import load_model
from clearway.workflows.restore.job import restore_files
from clearway.workflows.restore.plan import plan_restore

restorer = load_model(sys.argv[1], "cpu")
for turn, photo in enumerate(sys.argv[2:]):
    list(restore_files(restorer, plan_restore([photo], f"{turn}.out.png").tasks, 1.0))
    print("RESTORED", flush=True)
"""


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="reads oneDNN's log")
@pytest.mark.parametrize("network", NETWORKS)
def test_a_folder_keeps_the_kernels_of_one_size_but_not_of_all(network, tmp_path):
    step = 8 if network == "default" else 32  # Without AVX-512, only two of its kernels vary.
    widths = [128, 128, *range(160, 512, step), 128]
    for width in widths:
        Image.fromarray(scene(0, 96, width)).save(tmp_path / f"{width}.png")
    command = [sys.executable, "-c", SCRIPT, network, *(f"{width}.png" for width in widths)]
    logging = os.environ | {"ONEDNN_VERBOSE": "profile_create"}
    log = subprocess.check_output(command, cwd=tmp_path, env=logging, text=True)
    first, repeated, *_, after_others = (
        part.count("cache_miss") for part in log.split("RESTORED")[:-1]
    )
    assert first > 0 and repeated == 0 and after_others > 0
