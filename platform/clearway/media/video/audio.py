"""Carries a sound track into the output: copied, or re-encoded if the format cannot hold it."""

import math
from collections import deque
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import av
from av.audio import AudioStream
from av.bitstream import BitStreamFilterContext
from av.container import OutputContainer

from clearway.media.video.clock import Clock, as_fraction
from clearway.media.video.reader import VideoReader

MP4_MUXERS = ("mp4", "ipod", "mov")
SAMPLE_RATE = 48000  # The one rate that both AAC and Opus take.
BITS_PER_CHANNEL = 96000
MOST_WAITING = 1000  # Packets. Sound that is further ahead than this has a clock of its own.


class AudioTrack:
    def __init__(
        self, source: AudioStream, output: OutputContainer, encoder: str | None, reader: VideoReader
    ) -> None:
        self.source, self.output, self.copied = source, output, encoder is None
        # Whether a header can be written before the first packet.
        self.described = not self.copied or bool(source.cctx.extradata)
        self.stream: Any
        if encoder is None:
            self.stream = output.add_stream_from_template(source)
        else:
            self.stream = output.add_stream(
                encoder,
                SAMPLE_RATE,
                layout=f"{source.cctx.channels}c",
                bit_rate=BITS_PER_CHANNEL * source.cctx.channels,
            )
        self._unwrapper = None
        adts = source.cctx.codec.canonical_name == "aac" and not self.described
        if adts and output.format.name in MP4_MUXERS:  # FFmpeg omits it for fragments.
            self._unwrapper = BitStreamFilterContext("aac_adtstoasc", source)
        self.stream.metadata.update(source.metadata)
        self.stream.disposition = source.disposition
        self.time_base = as_fraction(source.time_base) or Fraction(1, source.cctx.rate)
        self.clock = Clock(self.time_base, reader.origin)
        self._fault = reader.fault
        self.waiting: deque[av.Packet] = deque()

    def write_until(self, seconds: float) -> None:
        """Sound is read well before its picture is encoded, and belongs beside it in the file."""
        while self.waiting and (
            self.clock.end * self.time_base <= seconds or len(self.waiting) > MOST_WAITING
        ):
            self._write(self.waiting.popleft())

    def _write(self, packet: av.Packet) -> None:
        packet.pts = packet.dts = self.clock.stamp(packet.pts, packet.duration or 0)
        if self.copied:
            unwrapper = self._unwrapper
            for each in self._unless_damaged(unwrapper.filter, packet) if unwrapper else [packet]:
                each.stream, each.time_base = self.stream, self.time_base
                self.output.mux(each)
        else:
            self._encode(packet)

    def finish(self) -> None:
        self.write_until(math.inf)
        if not self.copied:
            self._encode(None)
            self.output.mux(self.stream.encode(None))

    def _encode(self, packet: av.Packet | None) -> None:
        for samples in self._unless_damaged(self.source.decode, packet):
            self.output.mux(self.stream.encode(samples))

    def _unless_damaged[Part](
        self, parse: Callable[[av.Packet | None], list[Part]], packet: av.Packet | None
    ) -> list[Part]:
        try:
            return parse(packet)
        except av.FFmpegError as error:
            self._fault(error)
            return []
