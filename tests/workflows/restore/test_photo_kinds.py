"""Photos from machine-vision cameras, and maps."""

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from clearway.media.photos import read_rgb
from support import scene

POSITION = {
    33550: ("d", (0.1, 0.1, 0.0)),
    33922: ("d", (0.0, 0.0, 0.0, 412345.678, 5612345.678, 0.0)),
    34735: ("H", (1, 1, 0, 1, 3072, 0, 1, 25832)),
}


def at_depth(bits):
    return np.round(scene(0) / 255 * (2**bits - 1)).astype(np.uint16)


def write_map(name, pixels, no_data="0", **options):
    tags = [(code, kind, len(value), value) for code, (kind, value) in POSITION.items()]
    tags.append((42113, "s", 0, no_data))
    tifffile.imwrite(name, pixels, **{"photometric": "rgb", "extratags": tags} | options)


@pytest.mark.parametrize("bits", [10, 12, 14])
@pytest.mark.parametrize("stated_by", ["file", "user"])
def test_fewer_bits_in_sixteen_give_the_full_result_rescaled(restore, bits, stated_by):
    top = 2**bits - 1
    tags = [(281, "H", 3, (top,) * 3)] if stated_by == "file" else []
    tifffile.imwrite("few.tif", at_depth(bits), photometric="rgb", extratags=tags)
    tifffile.imwrite("full.tif", at_depth(16), photometric="rgb")
    options = ["--bits", bits] if stated_by == "user" else []
    restore("few.tif", "-o", "a.tif", *options, model="dark-channel")
    restore("full.tif", "-o", "b.tif", model="dark-channel")
    assert np.abs(tifffile.imread("a.tif") / top - tifffile.imread("b.tif") / 65535).mean() < 0.002
    assert np.abs(read_rgb("a.tif").astype(int) - read_rgb("b.tif")).mean() < 0.5


@pytest.mark.parametrize("name", ["few.tif", "few.png"])
def test_an_unstated_depth_is_asked_for(restore, name):
    cv2.imwrite(name, at_depth(12))
    assert "--bits 12 or --bits 16" in restore(name, "-o", "out")["failures"][0]
    assert "more than --bits 10" in restore(name, "-o", "out", "--bits", 10)["failures"][0]
    for bits in (12, 16):
        restore(name, "-o", f"{bits}/", "--bits", bits, "--strength", 0)
        np.testing.assert_array_equal(cv2.imread(f"{bits}/{name}", -1), at_depth(12))
    cv2.imwrite(name, at_depth(6) * 16)  # Dark, and plainly stretched from 12 bits.
    assert restore(name, "-o", "out")["restored"] == 1


@pytest.mark.parametrize("no_data", [0, 255])
def test_a_map_keeps_its_position_its_holes_and_its_infrared(restore, no_data):
    pixels = np.dstack([scene(0).clip(1, 254), scene(1)[..., 0]])
    pixels[:, :10, :3] = no_data
    write_map("map.tif", pixels, str(no_data), extrasamples=["unspecified"])
    restore("map.tif", "-o", "out.tif", "--strength", 2, "--side-by-side", model="dark-channel")
    with tifffile.TiffFile("out.tif") as file:
        page, found = file.pages.first, file.asarray()
        assert all(page.tags[code].value == value for code, (_, value) in POSITION.items())
        assert [page.tags[code].dtype.name for code in POSITION] == ["DOUBLE", "DOUBLE", "SHORT"]
        assert (page.tags[42113].value, page.extrasamples) == (str(no_data), (0,))
    assert (found[:, :10, :3] == no_data).all() and (found[:, 10:, :3] != no_data).all()
    assert (found[:, 10:, :3] != pixels[:, 10:, :3]).mean() > 0.5
    np.testing.assert_array_equal(found[..., 3], pixels[..., 3])
    assert 33550 not in Image.open("out.side-by-side.tif").tag_v2
    assert "no further bands" in restore("map.tif", "-o", "out.png")["failures"][0]


def test_a_float_map_may_mark_its_holes_with_any_value(restore):
    pixels = (scene(0) / 255).astype(np.float32)
    for no_data in ("-9999", "nan"):
        pixels[:5] = float(no_data)
        write_map("map.tif", pixels, no_data)
        restore("map.tif", "-o", "out.tif", "--overwrite", "--strength", 0)
        np.testing.assert_allclose(tifffile.imread("out.tif"), pixels, atol=1e-6)


def test_a_map_compressed_as_jpeg(restore):
    write_map("map.tif", scene(0), compression="jpeg")
    restore("map.tif", "-o", "out.tif", "--strength", 0)
    assert np.abs(read_rgb("out.tif").astype(int) - scene(0)).mean() < 5
    assert Image.open("out.tif").tag_v2[34735] == POSITION[34735][1]
