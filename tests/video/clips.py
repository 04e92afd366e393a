"""Makes small clips, and reads them back, with PyAV alone."""

import signal
from fractions import Fraction
from types import SimpleNamespace

import av
import cv2
import numpy as np
from skimage import data

from clearway.restoration.restorer import Restorer
from clearway.video.job import restore_video
from clearway_models.networks.base import Network

SAMPLE_RATE = 48000


class Unchanged(Network):
    """Keeps what it is shown, so that a test sees the pipeline's own effect."""

    def restore(self, tile, context, window=None):
        self.shown = tile
        return tile


class Meanwhile(Network):
    """Calls `event` once it has restored `frames` frames."""

    def __init__(self, frames, event):
        super().__init__()
        self.frames_left = frames
        self.event = lambda: event()  # A restorer copies its network, but not a function.

    def restore(self, tile, context, window=None):
        self.frames_left -= 1
        if self.frames_left == -1:
            self.event()
        return tile


class InterruptedAfter(Meanwhile):
    def __init__(self, frames, number=signal.SIGINT):
        super().__init__(frames, lambda: signal.raise_signal(number))


def copy_through(source, destination, network=None, **options):
    restorer = Restorer(network or Unchanged(), "cpu")
    return restore_video(restorer, str(source), str(destination), **options)


def panning(count, width=96, height=64, step=1, photo=data.coffee):
    """Frames of a camera that pans over a hazy photo, by `step` pixels each."""
    scene = cv2.resize(photo(), (2 * width + step * 60, height), interpolation=cv2.INTER_AREA)
    scene = (scene * 0.5 + 90).astype(np.uint8)
    return [np.roll(scene, -step * index, 1)[:, :width].copy() for index in range(count)]


def write_clip(
    path,
    pictures,
    *,
    times=None,
    time_base=Fraction(1, 25),
    codec="libx264",
    options=None,
    audio=None,
    rotation=None,
    format=None,
    muxer_options=None,
    title=None,
    **settings,
):
    """`settings` go to the encoder's context, and the colour ones to the conversion too."""
    times = times or range(len(pictures))
    height, width = pictures[0].shape[:2]
    target = path if hasattr(path, "write") else str(path)
    with av.open(target, "w", format=format, options=muxer_options) as file:
        stream = file.add_stream(
            codec, 25, options, time_base=time_base, width=width, height=height
        )
        for name, value in settings.items():
            setattr(stream.cctx, name, value)
        if title:
            file.metadata["title"] = title
        if rotation:
            stream.set_display_rotation(*rotation)
        if audio:
            _add_tone(file, audio, float(times[-1] * time_base))
        for time, picture in zip(times, pictures, strict=True):
            frame = av.VideoFrame.from_ndarray(
                picture, "rgb48le" if picture.itemsize > 1 else "rgb24"
            )
            frame.colorspace, frame.color_range = stream.cctx.colorspace, stream.cctx.color_range
            frame.pts, frame.time_base = time, time_base
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return path


def _add_tone(file, codec, seconds):
    stream = file.add_stream(codec, SAMPLE_RATE, layout="mono")
    wave = np.sin(2 * np.pi * 440 * np.arange(int(seconds * SAMPLE_RATE)) / SAMPLE_RATE) / 2
    frame = av.AudioFrame.from_ndarray(wave[None].astype(np.float32), "flt", "mono")
    frame.sample_rate, frame.pts = SAMPLE_RATE, 0
    file.mux([*stream.encode(frame), *stream.encode()])


def read_clip(path):
    with av.open(path) as file:
        stream = file.streams.video[0]
        frames = list(file.decode(stream))
        return SimpleNamespace(
            frames=frames,
            times=[frame.pts * frame.time_base for frame in frames],
            duration=(file.duration or 0) / av.time_base,
            aspect=stream.sample_aspect_ratio,
        )


def audio_packets(path):
    with av.open(path) as file:
        return [(p.pts * p.time_base, bytes(p)) for p in file.demux(audio=0) if p.size]


def planes(frame):
    """The stored samples of each plane, with no colour conversion."""
    kind = np.uint16 if frame.format.components[0].bits > 8 else np.uint8
    return [
        np.frombuffer(plane, kind).reshape(plane.height, -1)[:, : plane.width].astype(float)
        for plane in frame.planes
    ]
