from types import SimpleNamespace

import pytest

from cluster.runs import TINY, write_photos
from support import result_of
from sweeps.sweeps import RATE, trial_at


@pytest.fixture(scope="session")
def swept(tmp_path_factory):
    """A real sweep, taking up three trials that were drawn and not begun: good, idle and wild."""
    root = tmp_path_factory.mktemp("sweep")
    home = root / "home"
    for number, rate in enumerate([2e-3, 1e-9, 1e30]):
        trial_at(number, rate, state="running").save(f"{home}/sweeps/tiny")
    photos = write_photos(root / "photos")
    command = ["tune", "demo", *TINY, f"{RATE}=2e-3", f"search.{RATE}=log(1e-9, 1e30)"]
    command += ["--photos", photos, "--steps", 40, "--trials", 3, "--name", "tiny"]
    env = {"CLEARWAY_HOME": str(home)}
    return SimpleNamespace(home=home, env=env, command=command, result=result_of(*command, env=env))
