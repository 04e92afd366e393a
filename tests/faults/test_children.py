import os

import pytest

from clearway.runtime.children import start_child

SLOW_TO_STOP = "import sys, time; sys.stdin.read(); time.sleep(1)"


def test_leaving_by_ctrl_c_waits_for_a_child_that_is_slow_to_stop(tmp_path):
    (tmp_path / "slow.py").write_text(SLOW_TO_STOP)
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    with pytest.raises(KeyboardInterrupt), start_child("slow", "slow", [], environment) as child:
        raise KeyboardInterrupt
    assert child.process.poll() == 0
