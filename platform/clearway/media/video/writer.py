"""Encodes frames with the timing, colour tags, rotation and sound of their source."""

import time
from pathlib import Path
from typing import NamedTuple, cast

import av
from av.video import VideoStream

from clearway.media.video import source as sources
from clearway.media.video.audio import MP4_MUXERS, AudioTrack
from clearway.media.video.clock import seconds_of
from clearway.media.video.input import publishing_options
from clearway.media.video.output import Pipe
from clearway.media.video.pixels import Layout
from clearway.media.video.reader import VideoReader, threads_within
from clearway_models.errors import ClearwayError, suggestion


class Format(NamedTuple):
    muxer: str
    video_encoder: str
    audio_encoder: str
    audio_copied: tuple[str, ...]  # What players expect there. The rest is re-encoded.


MP4 = Format("mp4", "libx264", "aac", ("aac", "mp3", "ac3", "eac3", "alac", "flac", "opus"))
MPEG_TS = Format("mpegts", "libx264", "aac", ("aac", "mp2", "mp3", "ac3", "eac3", "opus"))
MATROSKA = Format("matroska", "libx264", "aac", (*MP4.audio_copied, "vorbis", "dts", "pcm_s16le"))
FORMATS = {
    ".mp4": MP4,
    ".m4v": Format("ipod", "libx264", "aac", ("aac", "ac3", "alac")),
    ".mov": Format(
        "mov", "libx264", "aac", ("aac", "mp3", "ac3", "alac", "pcm_s16le", "pcm_s24le")
    ),
    ".mkv": MATROSKA,
    ".webm": Format("webm", "libvpx-vp9", "libopus", ("opus", "vorbis")),
    ".avi": Format(
        "avi", "libx264", "libmp3lame", ("mp3", "ac3", "pcm_s16le", "pcm_mulaw", "pcm_alaw")
    ),
    ".ts": MPEG_TS,
    ".mts": MPEG_TS,
}
WITHOUT_ROTATION = ("avi", "mpegts", "rtsp", "flv")
ENCODER_OPTIONS = {
    # Without B-frames, packets keep the frames' order, so uneven timing survives any muxer.
    # Without force-cfr, which moves no frame, H.264 states the clock's rate as its frame rate.
    "libx264": {
        "preset": "veryfast",
        "crf": "18",
        "bf": "0",
        "x264-params": "force-cfr=1:sync-lookahead=0",
    },
    "libvpx-vp9": {
        "deadline": "realtime",
        "cpu-used": "6",
        "row-mt": "1",
        "crf": "22",
        "b": "0",
        "lag-in-frames": "0",
    },
}
KEY_SECONDS = 2  # The longest that a new viewer of a stream waits for a picture.
LOOKAHEAD_FRAMES = 10
# A process that is killed loses what is held back: a second by the encoder, and this by the muxer.
MUXER_MILLISECONDS = 400
MUXER_OPTIONS = {
    "flush_packets": "1",
    "max_interleave_delta": str(MUXER_MILLISECONDS * 1000),
}


def muxer_options(muxer: str) -> dict[str, str]:
    if muxer in MP4_MUXERS:
        fragments = {"frag_duration": str(MUXER_MILLISECONDS * 1000), "use_editlist": "1"}
        return MUXER_OPTIONS | fragments
    if muxer in ("matroska", "webm"):
        return MUXER_OPTIONS | {"cluster_time_limit": str(MUXER_MILLISECONDS)}
    return MUXER_OPTIONS


def output_format(destination: str) -> Format:
    suffix = sources.suffix(destination)
    if suffix not in FORMATS:
        hint = suggestion(suffix, FORMATS)
        raise ClearwayError(f"{destination}: cannot write video as '{suffix}'; {hint}")
    return FORMATS[suffix]


class VideoWriter:
    """For one thread at a time. What was written is playable even if `close` is never called."""

    def __init__(self, target: Path | Pipe, reader: VideoReader, layout: Layout) -> None:
        chosen = (
            output_format(str(target))
            if isinstance(target, Path)
            else FORMATS.get(target.suffix, MATROSKA)
        )
        options, self._published = muxer_options(chosen.muxer), sources.is_server(str(target))
        if self._published:
            muxer = sources.PUBLISH_MUXERS[sources.scheme(str(target))]
            chosen = Format(muxer, "libx264", "aac", ())
            options = muxer_options(muxer) | publishing_options(str(target))
        if layout.turns and chosen.muxer in WITHOUT_ROTATION:
            raise ClearwayError(
                f"{reader.name}: {target.suffix or 'a stream'} cannot hold its rotation; use .mp4"
            )
        self.reader, self.frames, self._began = reader, 0, 0.0
        self.container = av.open(str(target), "w", chosen.muxer, container_options=options)
        # AVI has no timestamps, only a rate.
        self._slotted, self._slot = reader.live and chosen.muxer == "avi", -1
        if not reader.live:  # A stream's description may quote its URL.
            self.container.metadata.update(reader.container.metadata)
        stream = self.container.add_stream(
            chosen.video_encoder,
            reader.rate,
            dict(ENCODER_OPTIONS[chosen.video_encoder]),
            time_base=1 / reader.rate if self._slotted else reader.time_base,
            width=layout.width,
            height=layout.height,
        )
        self.stream = cast(VideoStream, stream)
        self.stream.set_display_matrix(layout.display_matrix)
        encoder = self.stream.cctx
        encoder.pix_fmt, encoder.thread_type = layout.pixel_format, "AUTO"
        if chosen.video_encoder == "libx264":
            self._limit_delay()
        encoder.colorspace, encoder.color_range = layout.matrix, layout.range
        encoder.color_primaries, encoder.color_trc = layout.primaries, layout.transfer
        if reader.stream.sample_aspect_ratio:
            encoder.sample_aspect_ratio = reader.stream.sample_aspect_ratio
        self._tracks = {}
        for track in reader.audio_streams:
            fits = track.cctx.codec.canonical_name in chosen.audio_copied
            recoder = None if fits else chosen.audio_encoder
            self._tracks[track.index] = AudioTrack(track, self.container, recoder, reader)
        self._refusal: av.FFmpegError | None = None
        self._durations: dict[int | None, int] = {}
        if chosen.muxer in MP4_MUXERS:
            self.container.container_options["movflags"] = self._mp4_flags(isinstance(target, Pipe))

    def _limit_delay(self) -> None:
        encoder = self.stream.cctx
        if self._published:
            encoder.gop_size = max(1, round(KEY_SECONDS * self.reader.rate))
        # A live source's frames may be dropped, so a few of them can span a long time.
        if self.reader.live or self._published:
            encoder.thread_type = "SLICE"
            encoder.options["tune"] = "zerolatency"
        else:
            second = int(self.reader.rate)
            lookahead = min(LOOKAHEAD_FRAMES, second * 2 // 5)
            # With the macroblock tree, this has the quality of veryfast in two thirds of its time.
            encoder.options |= {
                "preset": "superfast",
                "mbtree": "1",
                "rc-lookahead": str(lookahead),
            }
            encoder.thread_count = threads_within(second - lookahead)

    def _mp4_flags(self, piped: bool) -> str:
        """An MP4 is written in fragments. Closing a file turns it into an ordinary one."""
        flags = "default_base_moof" if piped else "hybrid_fragmented"
        # A delayed header says when each track starts. But it waits for a packet of each, and a
        # camera's microphone may never send one.
        heard = {packet.stream_index for packet in list(self.reader.audio_packets)}
        silent = self.reader.live and heard != set(self._tracks)
        described = all(track.described for track in self._tracks.values())
        return f"{flags}+empty_moov" if silent and described else f"{flags}+delay_moov"

    def write(self, frame: av.VideoFrame) -> None:
        frame.time_base = self.reader.time_base
        seconds = seconds_of(frame)
        if self._published and not self.reader.live:  # Viewers watch a file in real time.
            self._began = self._began or time.monotonic() - seconds
            time.sleep(max(0, self._began + seconds - time.monotonic()))
        if self._slotted:
            due = round(seconds * self.reader.rate)
            if self._slot > due + 1:  # The source is faster than it said.
                return
            self._slot = max(due, self._slot + 1)
            frame.time_base, frame.pts, frame.duration = 1 / self.reader.rate, self._slot, 1
        self._durations[frame.pts] = frame.duration
        if self._refusal:  # Each further frame would connect again, and servers lock users out.
            raise self._refusal
        try:
            self._encode(frame)
        except av.FFmpegError as error:
            self._refusal = error if self._published else None
            raise
        self.frames += 1

    def close(self) -> None:
        with self.container:
            if self.frames:
                self._encode(None)
                for track in self._tracks.values():
                    track.finish()

    def _encode(self, frame: av.VideoFrame | None) -> None:
        arrived = self.reader.audio_packets
        for _ in range(len(arrived)):
            sound = arrived.popleft()
            self._tracks[sound.stream_index].waiting.append(sound)
        for packet in self.stream.encode(frame):
            # Encoders forget durations, and the last one decides where the film ends.
            packet.duration = self._durations.pop(packet.pts, 0)
            seconds = float((packet.pts or 0) * packet.time_base)
            self.container.mux(packet)
            for track in self._tracks.values():
                track.write_until(seconds)
