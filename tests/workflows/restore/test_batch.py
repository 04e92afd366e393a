import json
import os

import pytest

from clearway.media.photos import encode_png
from clearway.runtime import storage
from clearway.runtime.timing import Size
from clearway.workflows.bench.samples import hazy_picture
from cluster.servers import S3
from support import assert_refused, clearway, random_weights, result_of


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "model.safetensors").write_bytes(random_weights("default").to_bytes())
    for index, name in enumerate(["a", "b", "deep/c", "雾", os.fsdecode(b"latin\xe9")]):
        picture = hazy_picture(Size(300 + 31 * index, 201), index)
        storage.write_bytes(f"{tmp_path}/in/{name}.png", encode_png(picture))
    return tmp_path


def contents(folder):
    return {name: (folder / name).read_bytes() for name in storage.list_files(str(folder))}


def test_a_cluster_does_what_is_missing_with_the_pixels_of_a_local_run(folder):
    command = ["restore", "in", "--model", "model.safetensors", "--strength", 0.8]
    result_of(*command, "-o", "local", cwd=folder)
    storage.write_bytes(f"{folder}/spread/a.png", b"from an earlier run")
    (folder / "in/bad.png").write_bytes(b"not a photo")

    done = clearway(*command, "-o", "spread", "--cluster", "--json", cwd=folder)
    assert_refused(done, "bad.png")
    result = json.loads(done.stdout)
    assert (result["restored"], result["skipped"], result["failed"]) == (4, 1, 1)
    expected = contents(folder / "local") | {"a.png": b"from an earlier run"}
    assert contents(folder / "spread") == expected

    (folder / "in/bad.png").unlink()
    rerun = result_of(*command, "-o", "spread", "--cluster", cwd=folder)
    assert (rerun["restored"], rerun["skipped"]) == (0, 5)
    weaker = clearway(*command[:-1], 0.3, "-o", "spread", "--cluster", cwd=folder)
    assert_refused(weaker, "b.png: was made with another model")
    assert not [*(folder / "home/scratch").iterdir()]


@pytest.mark.slow
def test_a_bucket_is_restored_into_a_bucket(folder):
    (folder / "s3").mkdir()
    with S3(folder / "s3") as server:
        bucket, options = server.bucket(), {"cwd": folder, "env": server.env}
        (folder / "in" / os.fsdecode(b"latin\xe9.png")).unlink()  # Keys must be UTF-8.
        result_of("restore", "in", "-o", f"{bucket}/raw", "--strength", 0, **options)
        command = ["restore", f"{bucket}/raw", "-o", f"{bucket}/clear", "--cluster"]
        assert result_of(*command, **options)["restored"] == 4
        assert result_of(*command, **options)["skipped"] == 4
        result_of("restore", f"{bucket}/clear", "-o", "fetched", "--strength", 0, **options)
    result_of("restore", "in", "-o", "local", cwd=folder)
    assert contents(folder / "fetched") == contents(folder / "local")
