"""Encodes frames with the timing, colour tags, rotation and sound of their source."""

from pathlib import Path
from typing import NamedTuple, cast

import av
from av.video import VideoStream

from clearway.media import video_source
from clearway.media.video_audio import AudioTrack
from clearway.media.video_pixels import Layout
from clearway.media.video_reader import VideoReader
from clearway_models.errors import ClearwayError, suggestion


class Format(NamedTuple):
    video_encoder: str
    audio_encoder: str
    audio_copied: tuple[str, ...]  # What players expect there. The rest is re-encoded.


MP4 = Format("libx264", "aac", ("aac", "mp3", "ac3", "eac3", "alac", "flac", "opus"))
MPEG_TS = Format("libx264", "aac", ("aac", "mp2", "mp3", "ac3", "eac3", "opus"))
FORMATS = {
    ".mp4": MP4,
    ".m4v": Format("libx264", "aac", ("aac", "ac3", "alac")),
    ".mov": Format("libx264", "aac", ("aac", "mp3", "ac3", "alac", "pcm_s16le", "pcm_s24le")),
    ".mkv": Format("libx264", "aac", (*MP4.audio_copied, "vorbis", "dts", "pcm_s16le")),
    ".webm": Format("libvpx-vp9", "libopus", ("opus", "vorbis")),
    ".avi": Format("libx264", "libmp3lame", ("mp3", "ac3", "pcm_s16le", "pcm_mulaw", "pcm_alaw")),
    ".ts": MPEG_TS,
    ".mts": MPEG_TS,
}
WITHOUT_ROTATION = (".avi", ".ts", ".mts")
ENCODER_OPTIONS = {
    # Without B-frames, packets keep the frames' order, so uneven timing survives any muxer.
    "libx264": {"preset": "veryfast", "crf": "18", "bf": "0"},
    "libvpx-vp9": {"deadline": "realtime", "cpu-used": "6", "row-mt": "1", "crf": "22", "b": "0"},
}


def output_format(destination: str) -> Format:
    suffix = video_source.suffix(destination)
    if suffix not in FORMATS:
        hint = suggestion(suffix, FORMATS)
        raise ClearwayError(f"{destination}: cannot write video as '{suffix}'; {hint}")
    return FORMATS[suffix]


class VideoWriter:
    """For one thread at a time. `close` makes the file playable wherever the writing stopped."""

    def __init__(self, path: Path, reader: VideoReader, layout: Layout) -> None:
        chosen = output_format(str(path))
        if layout.turns and path.suffix.lower() in WITHOUT_ROTATION:
            raise ClearwayError(f"{reader.name}: {path.suffix} cannot hold its rotation; use .mp4")
        self.reader, self.frames = reader, 0
        self.container = av.open(str(path), "w")
        if not reader.live:  # A stream's description may quote its URL.
            self.container.metadata.update(reader.container.metadata)
        stream = self.container.add_stream(
            chosen.video_encoder,
            reader.rate,
            ENCODER_OPTIONS[chosen.video_encoder],
            time_base=reader.time_base,
            width=layout.width,
            height=layout.height,
        )
        self.stream = cast(VideoStream, stream)
        self.stream.set_display_matrix(layout.display_matrix)
        encoder = self.stream.codec_context
        encoder.pix_fmt, encoder.thread_type = layout.pixel_format, "AUTO"
        encoder.colorspace, encoder.color_range = layout.matrix, layout.range
        encoder.color_primaries, encoder.color_trc = layout.primaries, layout.transfer
        if reader.stream.sample_aspect_ratio:
            encoder.sample_aspect_ratio = reader.stream.sample_aspect_ratio
        self._tracks = {}
        for track in reader.audio_streams:
            fits = track.codec.canonical_name in chosen.audio_copied
            recoder = None if fits else chosen.audio_encoder
            self._tracks[track.index] = AudioTrack(track, self.container, recoder, reader.origin)
        self._durations: dict[int | None, int] = {}

    def write(self, frame: av.VideoFrame) -> None:
        frame.time_base = self.reader.time_base
        self._durations[frame.pts] = frame.duration
        self._encode(frame)
        self.frames += 1

    def close(self) -> None:
        with self.container:
            if self.frames:
                self._encode(None)
                for track in self._tracks.values():
                    track.finish()

    def _encode(self, frame: av.VideoFrame | None) -> None:
        for packet in self.stream.encode(frame):
            # Encoders forget durations, and the last one decides where the film ends.
            packet.duration = self._durations.pop(packet.pts, 0)
            self.container.mux(packet)
        waiting = self.reader.audio_packets
        for _ in range(len(waiting)):
            packet = waiting.popleft()
            self._tracks[packet.stream_index].write(packet)
