import os
import signal

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

# A shell starts background jobs with Ctrl-C ignored, which the tests of Ctrl-C would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)

for name in ("RAY_ADDRESS", "MLFLOW_TRACKING_URI", "CLEARWAY_STORAGE"):
    os.environ.pop(name, None)
os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    CLEARWAY_NETWORKS="stored.network:Tiny,evaluation.samples:Shift",  # The tests' own.
    HF_HUB_DISABLE_TELEMETRY="1",
    MLFLOW_DISABLE_TELEMETRY="true",
    ORT_DISABLE_TELEMETRY="1",
)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        from clearway.runtime.devices import choose_device

        if choose_device(None).type != "cuda":
            pytest.skip("needs a GPU")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """No test touches the real ~/.clearway."""
    monkeypatch.setenv("CLEARWAY_HOME", str(tmp_path / "home"))
    return tmp_path / "home"
