import io
import re
import struct
import subprocess
import sys
import zlib

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageOps, IptcImagePlugin
from PIL.ExifTags import GPS, IFD, Base

from clearway import ClearwayError
from clearway.media.photos import (
    FORMATS,
    Photo,
    decode_photo,
    encode_photo,
    encode_png,
    is_photo,
    read_rgb,
)
from clearway.media.photos.png import chunk
from clearway.runtime import storage

PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def waves(channels=3, dtype=np.uint8, height=48, width=64):
    """Smooth, and different in every channel and under every turn."""
    y, x, channel = np.indices((height, width, channels))
    unit = 0.5 + 0.2 * np.sin(x / 17 + 2 * channel) + 0.2 * np.cos(y / 13 + channel)
    return (unit * np.iinfo(dtype).max).astype(dtype)


def saved(image, format, **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def as_tiff(pixels, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, pixels, **options)
    return file.getvalue()


def camera_exif(orientation=1):
    exif = Image.Exif()
    exif.update({Base.Make: "Pinhole", Base.Orientation: orientation})
    exif[IFD.Exif] = {Base.DateTimeOriginal: "2020:01:02 03:04:05"}
    exif[IFD.GPSInfo] = {GPS.GPSLatitudeRef: "N"}
    return exif.tobytes()


def again(photo, format=None):
    return decode_photo(encode_photo(photo, format), "sample")


def grey_levels_apart(first, second):
    return np.abs(first.astype(float) - second).mean() * 255 / np.iinfo(first.dtype).max


@pytest.mark.parametrize("format", ["png", "tiff"])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@given(st.integers(1, 4), st.integers(1, 9), st.integers(1, 9))
def test_lossless_formats_keep_every_channel_and_bit(format, dtype, channels, height, width):
    pixels = waves(channels, dtype, height, width)
    found = again(Photo(pixels, format, exif=camera_exif())).pixels
    np.testing.assert_array_equal(found, pixels, strict=True)


@pytest.mark.parametrize("format", ["jpeg", "webp", "avif", "heif"])
def test_lossy_formats_lose_little(format):
    assert grey_levels_apart(again(Photo(waves(), format)).pixels, waves()) < 1.5


@pytest.mark.parametrize("format", ["jpeg", "avif", "heif", "bmp"])
def test_grey_stays_grey(format):
    assert again(Photo(waves(1), format)).pixels.shape == (48, 64, 1)


@pytest.mark.parametrize("format", ["webp", "avif", "heif"])
def test_alpha_is_exact_in_lossy_formats(format):
    pixels = waves(4)
    pixels[..., 3] = np.random.default_rng(0).integers(0, 256, pixels.shape[:2])
    np.testing.assert_array_equal(again(Photo(pixels, format)).pixels[..., 3], pixels[..., 3])


@pytest.mark.parametrize("format", ["avif", "heif"])
@pytest.mark.parametrize("channels", [1, 3, 4])
def test_deep_photos_stay_deep(format, channels):
    pixels = waves(channels, np.uint16)
    found = again(again(Photo(pixels, format))).pixels
    assert (found.dtype, found.shape) == (np.uint16, pixels.shape)
    assert grey_levels_apart(found, pixels) < 1.5


def test_a_dark_16_bit_png_is_not_taken_for_8_bit():
    data = cv2.imencode(".png", np.full((4, 4, 3), (200, 100, 0), np.uint16))[1].tobytes()
    photo = decode_photo(data, "dark")
    assert photo.pixels[0, 0].tolist() == [0, 100, 200]
    assert photo.rgb()[0, 0].tolist() == [0, 0, 1]


@pytest.mark.parametrize("format", ["jpeg", "png", "tiff", "webp", "avif", "heif"])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_profile_and_exif_are_kept(format, dtype):
    photo = again(again(Photo(waves(3, dtype), format, PROFILE, camera_exif())))
    exif = Image.Exif()
    exif.load(photo.exif)
    assert photo.icc == PROFILE
    assert exif[Base.Make] == "Pinhole"
    assert exif.get_ifd(IFD.Exif)[Base.DateTimeOriginal] == "2020:01:02 03:04:05"
    assert exif.get_ifd(IFD.GPSInfo)[GPS.GPSLatitudeRef] == "N"


@pytest.mark.parametrize("format", ["jpeg", "png", "tiff", "webp", "avif"])
@pytest.mark.parametrize("mode", ["RGB", "P"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_turned_photo_shows_as_it_did(format, mode, orientation):
    image = Image.fromarray(waves()).convert("RGB" if format == "jpeg" else mode)
    data = saved(image, format, exif=camera_exif(orientation))

    def shown(data):
        return np.array(ImageOps.exif_transpose(Image.open(io.BytesIO(data))).convert("RGB"))

    photo = decode_photo(data, "turned")
    np.testing.assert_array_equal(photo.pixels, shown(data))
    np.testing.assert_array_equal(shown(encode_photo(photo, "png")), shown(data))


def test_broken_exif_does_not_cost_the_photo():
    data = saved(Image.fromarray(waves()), "png", exif=b"Exif\0\0MM\0*\xff\xff\xff\xff")
    np.testing.assert_array_equal(again(decode_photo(data, "odd")).pixels, waves())


def test_palette_transparency_becomes_alpha():
    image = Image.fromarray(np.array([[0, 1]], np.uint8))
    image.putpalette([10, 20, 30, 40, 50, 60])
    photo = decode_photo(saved(image, "png", transparency=0), "palette")
    assert photo.pixels.tolist() == [[[10, 20, 30, 0], [40, 50, 60, 255]]]


@pytest.mark.parametrize("format", ["jpeg", "tiff"])
def test_cmyk_becomes_rgb(format):
    data = saved(Image.fromarray(waves()).convert("CMYK"), format)
    assert grey_levels_apart(decode_photo(data, "print").pixels, waves()) < 2


@pytest.mark.parametrize("lossless", [True, False])
def test_webp_stays_lossless_or_lossy(lossless):
    data = saved(Image.fromarray(waves()), "webp", lossless=lossless, icc_profile=PROFILE)
    assert (b"VP8L" in encode_photo(decode_photo(data, "web"))) == lossless


def test_png_gamma_is_kept():
    gamma, plain = chunk(b"gAMA", struct.pack(">I", 100_000)), encode_png(waves())
    data = encode_photo(decode_photo(plain[:33] + gamma + plain[33:], "linear"))
    assert Image.open(io.BytesIO(data)).info["gamma"] == 1


def test_an_hdr_avif_keeps_its_colour_space():
    data = imagecodecs.avif_encode(
        waves(3, np.uint16) >> 6, bitspersample=10, primaries=9, transfer=16
    )
    assert b"colrnclx\0\x09\0\x10" in encode_photo(decode_photo(bytes(data), "hdr"))


def test_tiff_layouts():
    pixels = waves(3, np.uint16)
    planar = as_tiff(np.moveaxis(pixels, 2, 0), photometric="rgb", byteorder=">")
    np.testing.assert_array_equal(decode_photo(planar, "planar").pixels, pixels)
    floats = (pixels / 65535).astype(np.float32)
    found = again(decode_photo(as_tiff(floats, photometric="rgb"), "float")).pixels
    np.testing.assert_array_equal(found, floats, strict=True)
    half_clear = np.full((2, 2, 4), (50, 20, 0, 51), np.uint8)
    premultiplied = as_tiff(half_clear, photometric="rgb", extrasamples=["assocalpha"])
    assert decode_photo(premultiplied, "layer").pixels[0, 0].tolist() == [250, 100, 0, 51]


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("share", [0.02, 0.5, 0.9])
def test_a_truncated_file_is_named(format, dtype, share):
    noise = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, (64, 64, 3), dtype)
    data = encode_photo(Photo(noise, format))
    with pytest.raises(ClearwayError, match=r"^cut\.bin: damaged or truncated"):
        decode_photo(data[: int(len(data) * share)], "cut.bin")


def test_a_flipped_bit_in_a_png_is_caught():
    data = bytearray(encode_png(waves()))
    data[-40] ^= 1
    with pytest.raises(ClearwayError, match="checksum"):
        decode_photo(bytes(data), "flipped")


@pytest.mark.parametrize(("data", "cause"), [(b"", "empty"), (b"<html>", "not a photo")])
def test_other_files_are_named(data, cause):
    with pytest.raises(ClearwayError, match=f"page.jpg: .*{cause}"):
        decode_photo(data, "page.jpg")


def test_the_size_limit_is_applied_to_the_header():
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 20_000, 20_000, 8, 2, 0, 0, 0))
    data = b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(b"\0"))
    with pytest.raises(ClearwayError, match=r"huge.png: 20000x20000 .* 250 megapixels"):
        decode_photo(data, "huge.png")


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_obeys_the_limit(format):
    with pytest.raises(ClearwayError, match="64x48 is larger"):
        decode_photo(encode_photo(Photo(waves(), format)), "big", max_pixels=3000)


@pytest.mark.parametrize("format", ["png", "webp", "tiff"])
def test_no_frame_is_dropped_silently(format):
    first, second = Image.fromarray(waves()), Image.fromarray(255 - waves())
    with pytest.raises(ClearwayError, match="2 frames"):
        decode_photo(saved(first, format, save_all=True, append_images=[second]), "moving")


def test_transparency_is_never_dropped():
    pixels = waves(4)
    with pytest.raises(ClearwayError, match=r"out\.jpg: JPEG holds no transparency"):
        encode_photo(Photo(pixels), "jpeg", "out.jpg")
    pixels[..., 3] = 255
    assert again(Photo(pixels), "jpeg").pixels.shape[2] == 3


def test_read_rgb_takes_a_uri_and_goes_by_content():
    storage.write_bytes("memory://photos/really-png.jpg", encode_png(waves(2)))
    expected = np.repeat(waves(2)[..., :1], 3, 2)
    np.testing.assert_array_equal(read_rgb("memory://photos/really-png.jpg"), expected)


def test_is_photo():
    assert [is_photo(name) for name in ("a.JPG", "b.c.heic", "d.mp4", "png")] == [1, 1, 0, 0]


def test_common_photos_need_only_pillow():
    script = (
        "import sys, numpy; from clearway.media.photos import *\n"
        "for format in 'jpeg', 'png':\n"
        "    decode_photo(encode_photo(Photo(numpy.zeros((2, 2, 3), 'uint8')), format), '')\n"
        "print({'torch', 'cv2', 'imagecodecs', 'pillow_heif', 'tifffile'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def xmp_of(attributes, elements=""):
    names = ("rdf", "GPano", "tiff", "hdrgm", "Container")
    spaces = " ".join(f'xmlns:{name}="urn:{name}"' for name in names)
    description = f"<rdf:Description {attributes}>{elements}</rdf:Description>"
    return f"<rdf:RDF {spaces}>{description}</rdf:RDF>".encode()


@pytest.mark.parametrize("format", ["jpeg", "png", "tiff", "webp", "avif", "heif"])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_xmp_is_kept(format, dtype):
    xmp = xmp_of('GPano:ProjectionType="equirectangular"', "Nebel über 雾")
    assert again(again(Photo(waves(3, dtype), format, exif=camera_exif(), xmp=xmp))).xmp == xmp


def test_xmp_forgets_a_turn_that_is_done_and_a_gain_map_that_is_gone():
    attributes = 'tiff:Orientation="6" hdrgm:Version="1.0" GPano:PoseHeadingDegrees="90"'
    xmp = xmp_of(attributes, "<Container:Directory>GainMap</Container:Directory>")
    data = saved(Image.fromarray(waves()), "jpeg", exif=camera_exif(6), xmp=xmp)
    kept = again(decode_photo(data, "phone")).xmp
    assert b'tiff:Orientation="1"' in kept and b'GPano:PoseHeadingDegrees="90"' in kept
    assert b"hdrgm:Version" not in kept and b"GainMap" not in kept


def test_a_jpeg_keeps_its_iptc_keywords():
    resource = b"Photoshop 3.0\08BIM\4\4\0\0\0\0\0\x08\x1c\2\x19\0\3fog"
    plain = saved(Image.fromarray(waves()), "jpeg")
    data = plain[:2] + b"\xff\xed" + (len(resource) + 2).to_bytes(2) + resource + plain[2:]
    result = Image.open(io.BytesIO(encode_photo(decode_photo(data, "news"))))
    assert IptcImagePlugin.getiptcinfo(result) == {(2, 25): b"fog"}


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_blocks": 1}])
def test_a_jpeg_may_lack_its_end_marker_but_no_pixel(options):
    noise = np.random.default_rng(0).integers(0, 256, (32, 48, 3), np.uint8)
    data = saved(Image.fromarray(noise), "jpeg", **options)
    whole = decode_photo(data, "whole").pixels
    for missing in (1, 2):
        np.testing.assert_array_equal(decode_photo(data[:-missing], "snapshot").pixels, whole)
    markers = [found.start() for found in re.finditer(rb"\xff[\xc4\xd0-\xd7\xda]", data)]
    for end in (*markers, *(each + 2 for each in markers), *range(3, len(data) - 4, 37)):
        with pytest.raises(ClearwayError, match="damaged or truncated"):
            decode_photo(data[:end], "cut")


def test_pillows_pixel_limit_is_neither_changed_nor_in_the_way(monkeypatch):
    data = [encode_photo(Photo(waves(), format)) for format in ("jpeg", "png", "tiff")]
    assert Image.MAX_IMAGE_PIXELS is not None
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    assert {decode_photo(each, "large").pixels.shape for each in data} == {(48, 64, 3)}
    assert Image.MAX_IMAGE_PIXELS == 10
