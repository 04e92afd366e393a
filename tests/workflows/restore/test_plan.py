from pathlib import Path

import pytest

from clearway import ClearwayError
from clearway.runtime import storage
from clearway.workflows.restore.plan import plan_restore


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("day/a.jpg", "day/deep/b.png", "day/notes.txt", "day/c.mp4", "night/a.jpg"):
        storage.write_bytes(name, b"")


def destinations(*arguments, **options):
    return [task.destination for task in plan_restore(*arguments, **options).tasks]


@pytest.mark.parametrize(
    ("inputs", "output", "expected"),
    [
        (["day/a.jpg"], "x.png", ["x.png"]),
        (["day/a.jpg"], "out", ["out/a.jpg"]),
        (["day/a.jpg"], "v1.0/", ["v1.0/a.jpg"]),
        (["day/a.jpg", "day/a.jpg", "day/c.mp4"], "out", ["out/a.jpg", "out/c.mp4"]),
        (["day/"], "out", ["out/a.jpg", "out/c.mp4", "out/deep/b.png"]),
        (["day/deep", "night"], "out", ["out/deep/b.png", "out/night/a.jpg"]),
        (["/dev/video0"], "x.mp4", ["x.mp4"]),
    ],
)
def test_where_outputs_go(inputs, output, expected):
    assert destinations(inputs, output) == expected


def test_other_files_are_listed():
    assert plan_restore(["day"], "out").ignored == ["day/notes.txt"]


@pytest.mark.parametrize(
    ("inputs", "output", "cause"),
    [
        (["day/a.jpg"], "./day/../day/a.jpg", "overwrite the input"),
        (["day/a.jpg"], "day", "overwrite the input"),
        (["day"], "day", "overwrite the input"),
        (["day/a.jpg", "night/a.jpg"], "out", "both day/a.jpg and night/a.jpg"),
        (["day"], "x.jpg", "must be a folder"),
        (["day"], "day/notes.txt", "must be a folder"),
        (["day/a.jpg"], "x.jpgg", "did you mean '.jpg'"),
        (["/dev/video0"], "out", "into a file"),
        (["dya"], "out.jpg", "dya: no such file"),
    ],
)
def test_refusals_hold_even_with_overwrite(inputs, output, cause):
    with pytest.raises(ClearwayError, match=cause):
        plan_restore(inputs, output, "overwrite")


@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
def test_an_input_is_known_through_a_link(link):
    link(Path("alias.jpg"), "day/a.jpg")
    with pytest.raises(ClearwayError, match="overwrite the input"):
        plan_restore(["alias.jpg"], "day/a.jpg", "overwrite")


def test_an_empty_folder_is_refused():
    Path("empty").mkdir()
    with pytest.raises(ClearwayError, match="empty: holds no photos"):
        plan_restore(["empty"], "out")


@pytest.mark.parametrize("output", ["out", "memory://planned/out"])
def test_existing_outputs(output):
    storage.write_bytes(f"{output}/a.jpg", b"")
    refuse, skip, overwrite = (
        plan_restore(["day"], output, existing) for existing in ("refuse", "skip", "overwrite")
    )
    assert (len(refuse.tasks), len(refuse.refused)) == (2, 1)
    assert (len(skip.tasks), skip.skipped, skip.refused) == (2, 1, [])
    assert len(overwrite.tasks) == 3


def test_an_output_folder_within_the_input_is_neither_read_nor_replaced():
    storage.write_bytes("night/out/a.jpg", b"")
    plan = plan_restore(["night"], "night/out", "skip")
    assert (plan.tasks, plan.skipped) == ([], 1)
    with pytest.raises(ClearwayError, match="overwrite the input"):
        plan_restore(["night"], "night/out", "overwrite")


def test_a_side_by_side_picture_is_guarded_too():
    storage.write_bytes("x.side-by-side.jpg", b"")
    assert "side-by-side" in plan_restore(["day/a.jpg"], "x.jpg", side_by_side=True).refused[0]
    with pytest.raises(ClearwayError, match="overwrite the input"):
        plan_restore(["x.side-by-side.jpg"], "x.jpg", "overwrite", side_by_side=True)
