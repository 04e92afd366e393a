import json
import os
import subprocess
import sys

import av
import numpy as np
import pytest
from PIL import Image

from clearway import load
from clearway.media.photos import encode_png, read_rgb
from clearway.runtime import storage
from clearway.runtime.timing import Size
from clearway.workflows.bench.samples import hazy_picture
from support import assert_refused, clearway, random_weights

PICTURE = hazy_picture(Size(67, 41))
NAMES = ["plain.png", "deep/[bold] 雾 {0} %d *?.PNG", "-dash.png", os.fsdecode(b"latin\xe9.png")]


@pytest.fixture
def weights(tmp_path):
    path = tmp_path / "model.safetensors"
    path.write_bytes(random_weights("default").to_bytes())
    return path


@pytest.fixture
def folder(tmp_path):
    for name in NAMES:
        storage.write_bytes(f"{tmp_path}/in/{name}", encode_png(PICTURE))
    return tmp_path / "in"


def test_one_photo_with_strength_and_side_by_side(restore, folder, weights, tmp_path):
    options = ["--strength", 0.5, "--side-by-side"]
    assert restore(folder / NAMES[0], "-o", "x.tif", *options, model=str(weights))["restored"]
    expected = load(str(weights)).restore(PICTURE, 0.5)
    assert Image.open(tmp_path / "x.tif").format == "TIFF"
    np.testing.assert_array_equal(read_rgb(tmp_path / "x.tif"), expected)
    both = read_rgb(tmp_path / "x.side-by-side.tif")
    np.testing.assert_array_equal(both, np.hstack([PICTURE, expected]))


def test_a_bad_file_is_named_and_the_rest_are_done(folder, tmp_path):
    (folder / "[red]cut.png").write_bytes(encode_png(PICTURE)[:300])
    (folder / "notes.txt").write_text("fog")
    with av.open(folder / "clip.mp4", "w") as clip:
        stream = clip.add_stream("mpeg4", 10, width=64, height=40)
        clip.mux([*stream.encode(av.VideoFrame.from_ndarray(PICTURE)), *stream.encode()])
    done = clearway("restore", folder, "-o", tmp_path / "out", "--model", "clahe", "--json")
    assert_refused(done, "[red]cut.png: damaged", "notes.txt")
    result = json.loads(done.stdout)
    assert (result["restored"], result["failed"], result["videos"][0]["frames"]) == (5, 1, 1)
    assert storage.list_files(str(tmp_path / "out")).keys() == {*NAMES, "clip.mp4"}
    assert not [*tmp_path.rglob("*.partial*")]


def test_an_existing_output_is_replaced_only_on_request(restore, folder, tmp_path):
    output = tmp_path / "kept.png"
    output.write_bytes(b"mine")
    command = [folder / NAMES[0], "-o", output]
    assert f"{output}: exists; pass --overwrite" in restore(*command)["failures"][0]
    assert restore(*command, "--skip-existing")["skipped"] == 1
    assert output.read_bytes() == b"mine"
    assert restore(*command, "--overwrite")["restored"] == 1
    assert read_rgb(output).shape == PICTURE.shape


def test_a_large_photo_fits_in_2_gb_and_loads_no_heavy_library(weights, tmp_path):
    Image.fromarray(PICTURE).resize((6000, 4000)).save(tmp_path / "large.jpg")
    script = (
        "import atexit, sys; from clearway.cli.app import main\n"
        "from clearway.workflows.bench.measure import peak_mb\n"
        "atexit.register(lambda: print(peak_mb(), *{'ray', 'mlflow', 'av'} & set(sys.modules)))\n"
        "main()"
    )
    arguments = ["restore", "large.jpg", "-o", "out.jpg", "--model", weights, "--device", "cpu"]
    # Through a shell, because a direct child starts with this process's peak as its own.
    command = ["sh", "-c", '"$@"; exit $?', "sh", sys.executable, "-c", script, *arguments]
    printed = subprocess.check_output(command, cwd=tmp_path, text=True).splitlines()
    peak, *libraries = printed[-1].split()
    assert Image.open(tmp_path / "out.jpg").size == (6000, 4000)
    assert float(peak) < 2000
    assert not libraries
