import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from clearway.media.photos import encode_png, read_rgb
from clearway.runtime import storage
from cluster.runs import write_photos
from support import ROOT, result_of

WATCHING = "clearway ui\n"  # It runs until Ctrl-C, and has tests of its own.


def write_pairs(folder, haze):
    write_photos(folder / "clear", count=2, size=96)
    for clear in (folder / "clear").iterdir():
        hazy = read_rgb(str(clear)) * (1 - haze) + 220 * haze
        storage.write_bytes(f"{folder}/hazy/{clear.name}", encode_png(hazy.astype("uint8")))


@pytest.mark.slow
def test_the_tutorial_runs_as_written(tmp_path):
    write_photos(tmp_path / "photos", size=160)
    write_pairs(tmp_path / "tuning", 0.5)
    write_pairs(tmp_path / "held-out", 0.4)
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)
    blocks.remove(WATCHING)
    # Two made-up scenes prove nothing, so the gates would rightly refuse the winner.
    script = "".join(blocks).replace("/1 --pairs held-out\n", "/1 --pairs held-out --force\n")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        ["bash", "-ec", script],
        cwd=tmp_path,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "report/report.html").is_file()
    assert len(list((tmp_path / "restored").iterdir())) == 2
    assert result_of("models", "harbour")["champion"] == "models:/harbour/1"
