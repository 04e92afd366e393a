import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from sites import write_site
from support import ROOT, result_of


@pytest.mark.slow
def test_the_tutorial_runs_as_written(tmp_path):
    write_site(tmp_path / "recordings/quay")
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)
    # Serving runs until Ctrl-C, and has tests of its own.
    script = "".join(block for block in blocks if not block.startswith("clearway serve"))
    script = script.replace(
        "--name first", "--name first --steps 300 train.crop=96 adapt.examples=96"
    )
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        ["bash", "-ec", script],
        cwd=tmp_path,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "is better than the shipped model" in done.stdout
    assert len(list((tmp_path / "restored/quay").glob("*.png"))) == 22
    assert result_of("models", "harbour")["champion"] == "models:/harbour/1"
