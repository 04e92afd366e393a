import json
import re
from pathlib import Path

import pytest

from clearway.runtime import storage
from cluster.processes import start_clearway
from cluster.runs import saved_step
from sites import write_site
from support import assert_refused, clearway

TINY = ["adapt.examples=12", "adapt.trials=3", "train.crop=64", "train.batch=2"]


@pytest.mark.slow
@pytest.mark.longest
def test_a_killed_adaptation_of_a_bucket_resumes_and_is_judged_on_unseen_days(tmp_path, home, s3):
    recordings = f"{s3.bucket()}/recordings"
    for file in write_site(tmp_path / "site").iterdir():
        storage.write_bytes(f"{recordings}/quay/{file.name}", file.read_bytes())
    (sorting := tmp_path / "sorting.csv").write_text("frame,kind\nquay/20260301_0600_fog.png,skip")
    command = ["adapt", recordings, *TINY, "train.checkpoint_every=5", "--steps", 60]
    command += ["--name", "quay", "--sorting", sorting, "--json"]
    with start_clearway(*command) as running:
        running.until(lambda: saved_step(str(home / "runs/quay")), "a checkpoint")
        running.kill()
    done = clearway(*command)
    assert done.returncode == 0 and "Fitting" not in done.stderr, done.stderr
    result = json.loads(done.stdout)
    assert result["model"] == "models:/adapted/1" and 0 < result["resumed_from"] < 60
    assert result["frames"] == {"clear": 9, "fog": 10, "night": 2, "skip": 1}
    page = Path(result["report"]).read_text()
    scored = re.findall(r"<h3>quay/(\d+)_", page)
    assert result["headline"] in page and scored == ["20260302"] * 3

    # `promote` finds the same frames and comes to the same verdict, here for a gain beyond reach.
    done = clearway(
        "promote", result["model"], "--recordings", recordings, "--min-gain", 1, "--json"
    )
    assert_refused(done, "main metric")
    gates = json.loads(done.stdout)["gates"]
    assert [gate["evidence"] for gate in gates] == [gate["evidence"] for gate in result["gates"]]
