"""Files as camcorders, surveillance recorders and their export tools leave them."""

import struct
from fractions import Fraction

import av
import numpy as np
import pytest

from clearway import ClearwayError
from clearway.media.video.source import is_video
from video.clips import audio_packets, copy_through, panning, planes, read_clip, write_clip

PICTURES = panning(25)
SHORT_GROUPS = {"g": "10", "bf": "0", "sc_threshold": "0"}
HEVC = {"codec": "libx265", "format": "hevc", "options": {"x265-params": "log-level=none"}}


def assert_plays_from_zero(path, frames):
    clip = read_clip(path)
    assert clip.times == [Fraction(n, 25) for n in range(frames)]
    assert clip.duration == pytest.approx(frames / 25)


def remux(source, destination, skipped=0, later=0):
    """Copies a clip without its first frames, or stamped `later` seconds on."""
    with av.open(str(source)) as old, av.open(str(destination), "w") as new:
        streams = [new.add_stream_from_template(each, opaque=True) for each in old.streams]
        streams[0].time_base = Fraction(1, 25)
        for packet in old.demux():
            if packet.size and packet.dts * packet.time_base >= Fraction(skipped or -9, 25):
                shift = round((later - Fraction(skipped, 25)) / packet.time_base)
                packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                packet.stream = streams[packet.stream_index]
                new.mux(packet)
    return destination


@pytest.mark.parametrize("names", ["in.ts out.mkv", "in.ts out.mp4", "in.mkv out.mp4"])
def test_a_late_clock_starts_at_zero(tmp_path, names):
    source, output = (tmp_path / name for name in names.split())
    copy_through(write_clip(source, PICTURES, times=range(10**6, 10**6 + 25)), output)
    assert_plays_from_zero(output, 25)


def test_sound_stays_in_step_when_a_late_clock_is_moved(tmp_path):
    early = write_clip(tmp_path / "early.mov", PICTURES, times=range(5, 30), audio="pcm_s16le")
    copy_through(remux(early, tmp_path / "in.mkv", later=40000), tmp_path / "out.mkv")
    assert audio_packets(tmp_path / "out.mkv")[0][0] == 0
    assert read_clip(tmp_path / "out.mkv").times[0] == Fraction(5, 25)


def dahua(packets):
    """H.264 frames of 96x64 at 25 a second, in the container of Dahua's recorders."""
    details = struct.pack("8B", 0x80, 0, 96 // 8, 64 // 8, 0x81, 0, 2, 25)
    for number, packet in enumerate(packets):
        length = 32 + len(details) + packet.size
        when = (25 << 26) + (6 << 22) + (9 << 17) + number // 25
        yield b"DHAV" + bytes([0xFD if packet.is_keyframe else 0xFC, 0, 0, 0])
        yield struct.pack("<3IH2B", number, length, when, 40 * number, len(details), 0)
        yield details + bytes(packet) + b"dhav" + struct.pack("<I", length)


def test_a_dahua_recording_plays_from_zero(tmp_path):
    bare = write_clip(tmp_path / "in.h264", PICTURES, options=SHORT_GROUPS)
    with av.open(str(bare)) as file:
        (tmp_path / "in.dav").write_bytes(b"".join(dahua(p for p in file.demux() if p.size)))
    assert is_video("in.dav")
    copy_through(tmp_path / "in.dav", tmp_path / "out.mp4")
    assert_plays_from_zero(tmp_path / "out.mp4", 25)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("in.264", {"format": "h264"}),
        ("in.265", HEVC),
        ("in.flv", {"audio": "aac"}),
        ("in.m2ts", {"audio": "ac3"}),
        ("in.3gp", {"audio": "aac"}),
        ("in.asf", {"codec": "wmv2"}),
        ("in.vob", {"codec": "mpeg2video", "audio": "mp2"}),
    ],
)
def test_a_format_that_is_not_written_becomes_mp4(tmp_path, name, settings):
    assert is_video(name)
    copy_through(write_clip(tmp_path / name, PICTURES, **settings), tmp_path / "out.mp4")
    times = read_clip(tmp_path / "out.mp4").times
    assert times[0] < 0.1
    assert list(np.diff(times)) == [Fraction(1, 25)] * 24
    assert "audio" not in settings or audio_packets(tmp_path / "out.mp4")


@pytest.mark.parametrize("suffix", [".avi", ".ts", ".mkv", ".h264"])
def test_a_cut_before_a_key_frame_gives_every_frame_that_can_be_decoded(tmp_path, suffix):
    whole = write_clip(tmp_path / "whole.ts", PICTURES, options=SHORT_GROUPS)
    copy_through(remux(whole, tmp_path / f"in{suffix}", skipped=2), tmp_path / "out.mp4")
    assert_plays_from_zero(tmp_path / "out.mp4", 15)


def test_a_cut_avi_keeps_its_sound_in_step_and_still_shows_a_lost_end(tmp_path):
    whole = write_clip(tmp_path / "whole.avi", PICTURES, options=SHORT_GROUPS, audio="pcm_s16le")
    source = remux(whole, tmp_path / "in.avi", skipped=2)
    copy_through(source, tmp_path / "out.mkv")
    assert read_clip(tmp_path / "out.mkv").times[0] == Fraction(8, 25)
    with av.open(str(source)) as file:
        end = [packet.pos for packet in file.demux(video=0)][14] - 8
    source.write_bytes(source.read_bytes()[:end])
    with pytest.raises(ClearwayError, match="damaged at"):
        copy_through(source, tmp_path / "short.mkv")


def interlaced(path, field_order, width=96):
    """A fast pan in two fields a frame. Returns the whole pictures of the earlier fields."""
    pictures = panning(16, width, step=4)
    woven = [picture.copy() for picture in pictures[::2]]
    later = slice(field_order == "tff", None, 2)
    for frame, picture in zip(woven, pictures[1::2], strict=True):
        frame[later] = picture[later]
    with av.open(str(path), "w", "mpegts") as file:
        options = {"crf": "4", "x264-params": f"{field_order}=1"}
        stream = file.add_stream("libx264", 25, options, width=width, height=64)
        stream.codec_context.colorspace, stream.codec_context.color_range = 1, 2
        graph = av.filter.Graph()
        source = graph.add_buffer(width=width, height=64, format="rgb24", time_base=Fraction(1, 25))
        graph.link_nodes(source, graph.add("setfield", field_order), graph.add("buffersink"))
        for number, picture in enumerate(woven):
            frame = av.VideoFrame.from_ndarray(picture)
            frame.pts, frame.colorspace, frame.color_range = number, 1, 2
            graph.vpush(frame)
            file.mux(stream.encode(graph.vpull()))
        file.mux(stream.encode())
    return pictures[::2]


def combing(frame):
    luma = planes(frame)[0]
    return np.abs(2 * luma[1:-1] - luma[:-2] - luma[2:]).mean()


@pytest.mark.parametrize("field_order", ["tff", "bff"])
def test_interlaced_video_is_deinterlaced(tmp_path, field_order, capsys):
    truth = interlaced(tmp_path / "in.mts", field_order)
    copy_through(tmp_path / "in.mts", tmp_path / "out.mp4")
    assert_plays_from_zero(tmp_path / "out.mp4", 8)
    before, after = (read_clip(tmp_path / name).frames[4] for name in ("in.mts", "out.mp4"))
    assert (before.interlaced_frame, after.interlaced_frame) == (True, False)
    assert (after.colorspace, after.color_range) == (1, 2)
    assert combing(after) < combing(before) / 2
    old, new = (np.abs(f.to_ndarray(format="rgb24") - truth[4] * 1.0) for f in (before, after))
    assert new.mean() < old.mean()
    assert "deinterlaced 8 frames" in capsys.readouterr().err


def test_interlaced_and_progressive_parts_of_two_sizes_keep_every_frame(tmp_path):
    interlaced(tmp_path / "a.ts", "tff")
    interlaced(tmp_path / "c.ts", "bff", width=128)
    write_clip(tmp_path / "b.ts", PICTURES[:8])
    with av.open(str(tmp_path / "in.h264"), "w") as joined:
        stream = joined.add_mux_stream("h264", 25, width=96, height=64)
        number = 0
        for name in "abc":
            with av.open(str(tmp_path / f"{name}.ts")) as part:
                for packet in filter(lambda each: each.size, part.demux()):
                    packet.stream, number = stream, number + 3600
                    packet.pts = packet.dts = number
                    joined.mux(packet)
    copy_through(tmp_path / "in.h264", tmp_path / "out.mp4")
    assert_plays_from_zero(tmp_path / "out.mp4", 24)
