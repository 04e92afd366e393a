"""What goes into the pipeline comes out of it: frames, times, sound, colour and rotation."""

from fractions import Fraction
from itertools import accumulate

import av
import fsspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clearway.media.video.clock import Clock
from clearway.media.video.pixels import Converter, Layout
from clearway.media.video.writer import FORMATS
from clearway.restoration.restorer import Restorer
from clearway.video.job import restore_video
from video.clips import (
    Unchanged,
    audio_packets,
    copy_through,
    panning,
    planes,
    read_clip,
    write_clip,
)

pytestmark = pytest.mark.filterwarnings("error::av.UnusedOptionWarning")
PICTURES = panning(12)
COLOUR_TAGS = ("colorspace", "color_range", "color_primaries", "color_trc")


def shown_to_network(source, destination):
    restorer = Restorer(Unchanged(), "cpu")
    restore_video(restorer, str(source), str(destination))
    return restorer.network.shown[0].permute(1, 2, 0).numpy() * 255


@given(
    steps=st.lists(st.integers(1, 900), min_size=1, max_size=12),
    suffixes=st.tuples(*[st.sampled_from([".mp4", ".mkv", ".mov"])] * 2),
)
def test_every_frame_keeps_its_time_at_any_rate(tmp_path_factory, steps, suffixes):
    folder, times = tmp_path_factory.mktemp("rate"), [0, *accumulate(steps)][:-1]
    source, destination = folder / f"in{suffixes[0]}", folder / f"out{suffixes[1]}"
    settings = {"times": times, "time_base": Fraction(1, 1000), "options": {"bf": "0"}}
    write_clip(source, PICTURES[: len(times)], **settings)
    assert copy_through(source, destination)["frames"] == len(times)
    assert read_clip(destination).times == [Fraction(time, 1000) for time in times]


@pytest.mark.parametrize("suffix", FORMATS)
def test_each_output_format_holds_the_frames_and_the_sound(tmp_path, suffix):
    source = write_clip(tmp_path / "in.mp4", PICTURES, audio="aac")
    copy_through(source, tmp_path / f"out{suffix}")
    assert len(read_clip(tmp_path / f"out{suffix}").frames) == len(PICTURES)
    assert audio_packets(tmp_path / f"out{suffix}")


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("reordered.avi", {}),
        ("bare.h264", {}),
        ("in.ts", {}),
        ("in.mpg", {"codec": "mpeg2video"}),
        ("in.wmv", {"codec": "wmv2"}),
        ("in.webm", {"codec": "libvpx"}),
        ("in.y4m", {"codec": "rawvideo"}),
    ],
)
def test_older_and_bare_formats_keep_their_rate(tmp_path, name, settings):
    copy_through(write_clip(tmp_path / name, PICTURES, **settings), tmp_path / "out.mp4")
    assert list(np.diff(read_clip(tmp_path / "out.mp4").times)) == [Fraction(1, 25)] * 11


def test_a_title_that_is_not_utf8_is_carried_over(tmp_path):
    source = write_clip(tmp_path / "in.mkv", PICTURES, title="caf?s")
    source.write_bytes(source.read_bytes().replace(b"caf?s", b"caf\xe9s"))
    copy_through(source, tmp_path / "out.mkv")
    assert b"caf\xe9s" in (tmp_path / "out.mkv").read_bytes()


def test_sound_and_length_are_copied_exactly(tmp_path):
    source = write_clip(
        tmp_path / "in.mp4", PICTURES, audio="aac", sample_aspect_ratio=Fraction(4, 3)
    )
    copy_through(source, tmp_path / "out.mp4")
    before, after = read_clip(source), read_clip(tmp_path / "out.mp4")
    assert audio_packets(tmp_path / "out.mp4") == audio_packets(source)
    assert (after.duration, after.aspect) == (before.duration, Fraction(4, 3))


@pytest.mark.parametrize("name", ["out.mp4", "out.mkv", "out.webm"])
def test_sound_that_the_format_cannot_hold_is_re_encoded(tmp_path, name):
    copy_through(write_clip(tmp_path / "in.mov", PICTURES, audio="pcm_mulaw"), tmp_path / name)
    with av.open(str(tmp_path / name)) as file:
        wave = np.concatenate([frame.to_ndarray()[0] for frame in file.decode(audio=0)])
    assert len(wave) / 48000 == pytest.approx(11 / 25, abs=0.05)
    assert np.abs(np.fft.rfft(wave, 48000)).argmax() == pytest.approx(440, abs=2)


@pytest.mark.parametrize(
    ("size", "settings"),
    [
        ((96, 64), {}),
        ((64, 96), {"colorspace": 1, "color_range": 1, "color_primaries": 1, "color_trc": 1}),
        ((96, 64), {"colorspace": 5, "color_range": 2}),
        ((95, 63), {"pix_fmt": "yuv444p", "colorspace": 1, "color_range": 2}),
        ((96, 64), {"pix_fmt": "yuv420p10le", "colorspace": 9, "color_range": 1, "color_trc": 18}),
        ((95, 63), {"pix_fmt": "yuv444p10le", "colorspace": 1, "color_range": 1}),
    ],
)
def test_size_depth_and_colour_are_kept(tmp_path, size, settings):
    pictures = panning(1, *size) * 3
    source = write_clip(tmp_path / "in.mp4", pictures, options={"qp": "0"}, **settings)
    shown = shown_to_network(source, tmp_path / "out.mp4")
    before, after = read_clip(source).frames[1], read_clip(tmp_path / "out.mp4").frames[1]

    assert np.abs((shown - pictures[0]).mean((0, 1))).max() < 1.5  # A wrong matrix gives 3.
    assert (after.width, after.height, after.format.name) == (*size, before.format.name)
    for tag in COLOUR_TAGS:
        assert getattr(after, tag) == getattr(before, tag)
    level = 2 ** (before.format.components[0].bits - 8)
    for old, new in zip(planes(before), planes(after), strict=True):
        assert abs((new - old).mean()) < 0.6 * level
        assert (new - old).std() < 3 * level


@pytest.mark.parametrize(
    ("codec", "stored"),
    [
        ("mjpeg", "yuvj422p"),
        ("ffv1", "bgr0"),
        ("ffv1", "yuv420p"),
        ("ffv1", "yuv422p10le"),
        ("ffv1", "yuv444p12le"),
        ("ffv1", "gbrp10le"),
    ],
)
def test_other_stored_forms_look_the_same_at_an_odd_size(tmp_path, codec, stored):
    pictures = panning(1, 95, 63) * 3
    full = {"color_range": 2} if codec == "mjpeg" else {}
    source = write_clip(tmp_path / "in.mkv", pictures, codec=codec, pix_fmt=stored, **full)
    copy_through(source, tmp_path / "out.mp4")
    error = read_clip(tmp_path / "out.mp4").frames[1].to_ndarray(format="rgb24") - pictures[0] * 1.0
    assert np.abs(error.mean((0, 1))).max() < 2
    assert error.std() < 6


@pytest.mark.parametrize("stored", ["yuv420p", "yuv420p10le"])
@pytest.mark.parametrize("color_range", [1, 2])
def test_conversion_neither_darkens_nor_tints(stored, color_range):
    rgb = av.VideoFrame.from_ndarray(PICTURES[0], "rgb24")
    frame = rgb.reformat(format=stored, dst_colorspace="itu709", dst_color_range=color_range)
    converter = Converter(Layout.of(frame))
    again = converter.to_stored(converter.to_rgb(frame), 0, 1)
    level = 2 ** (frame.format.components[0].bits - 8)
    for old, new in zip(planes(frame), planes(again), strict=True):
        assert abs((new - old).mean()) < 0.4 * level


def test_ten_bits_reach_the_network(tmp_path):
    ramp = np.tile(np.linspace(30000, 34000, 96).astype(np.uint16)[:, None], (64, 1, 3))
    source = write_clip(tmp_path / "in.mkv", [ramp], codec="ffv1", pix_fmt="yuv420p10le")
    shown = shown_to_network(source, tmp_path / "out.mp4")
    assert len(np.unique(shown[0, :, 1].round(1))) > 45  # Eight bits have 16 levels here.


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("mirrored", [False, True])
def test_rotation_is_kept_and_the_network_sees_the_sky_on_top(tmp_path, degrees, mirrored):
    upright = np.full((96, 64, 3), 60, np.uint8)
    upright[:32] = 220
    stored = np.rot90(upright, -degrees // 90).copy()  # Players turn it anticlockwise.
    source = write_clip(tmp_path / "in.mp4", [stored] * 2, rotation=(degrees, mirrored))
    assert np.abs(shown_to_network(source, tmp_path / "out.mp4") - upright).mean() < 3

    before, after = read_clip(source).frames[0], read_clip(tmp_path / "out.mp4").frames[0]
    matrices = [bytes(frame.side_data.get("DISPLAYMATRIX") or b"") for frame in (before, after)]
    assert matrices[0] == matrices[1]
    assert np.abs(planes(after)[0] - planes(before)[0]).mean() < 1


def test_joined_recordings_of_two_sizes_play_one_after_the_other(tmp_path):
    parts = [PICTURES * 2, panning(12, 128, 96)]
    marked = {"mpegts_flags": "initial_discontinuity"}
    joined = [
        write_clip(tmp_path / "part.ts", part, audio="aac", muxer_options=marked).read_bytes()
        for part in parts
    ]
    (tmp_path / "in.ts").write_bytes(b"".join(joined))
    copy_through(tmp_path / "in.ts", tmp_path / "out.mp4")
    assert list(np.diff(read_clip(tmp_path / "out.mp4").times)) == [Fraction(1, 25)] * 35


def test_a_bucket_serves_as_source_and_destination(tmp_path):
    bucket = fsspec.filesystem("memory")
    bucket.put_file(write_clip(tmp_path / "in.mp4", PICTURES), f"{tmp_path.name}/in.mp4")
    copy_through(f"memory://{tmp_path.name}/in.mp4", f"memory://{tmp_path.name}/out.mp4")
    bucket.get_file(f"{tmp_path.name}/out.mp4", tmp_path / "out.mp4")
    assert len(read_clip(tmp_path / "out.mp4").frames) == len(PICTURES)


@given(st.lists(st.none() | st.integers(-5000, 5000)))
def test_the_clock_only_goes_forward(ticks):
    clock = Clock(Fraction(1, 1000))
    assert (np.diff([clock.stamp(each, 40) for each in ticks]) > 0).all()
