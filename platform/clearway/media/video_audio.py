"""Carries a sound track into the output: copied, or re-encoded if the format cannot hold it."""

from fractions import Fraction
from typing import Any

import av
from av.audio import AudioStream
from av.container import OutputContainer

from clearway.media.video_clock import Clock

SAMPLE_RATE = 48000  # The one rate that both AAC and Opus take.
BITS_PER_CHANNEL = 96000


class AudioTrack:
    def __init__(
        self, source: AudioStream, output: OutputContainer, encoder: str | None, origin: Fraction
    ) -> None:
        self.source, self.output, self.copied = source, output, encoder is None
        self.stream: Any
        if encoder is None:
            self.stream = output.add_stream_from_template(source)
        else:
            self.stream = output.add_stream(
                encoder,
                SAMPLE_RATE,
                layout=f"{source.channels}c",
                bit_rate=BITS_PER_CHANNEL * source.channels,
            )
        self.stream.metadata.update(source.metadata)
        self.stream.disposition = source.disposition
        self.clock = Clock(source.time_base or Fraction(1, source.rate), origin)

    def write(self, packet: av.Packet) -> None:
        packet.pts = packet.dts = self.clock.stamp(packet.pts, packet.duration or 0)
        if self.copied:
            packet.stream = self.stream
            self.output.mux(packet)
        else:
            self._encode(packet)

    def finish(self) -> None:
        if not self.copied:
            self._encode(None)
            self.output.mux(self.stream.encode(None))

    def _encode(self, packet: av.Packet | None) -> None:
        for samples in self.source.decode(packet):
            self.output.mux(self.stream.encode(samples))
