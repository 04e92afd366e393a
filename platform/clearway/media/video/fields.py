"""Deinterlaces frames that are marked as two fields. Each keeps its time."""

from collections import deque
from collections.abc import Iterator

import av
from av.filter import Graph

from clearway_models.errors import ClearwayError


class Deinterlacer:
    """Progressive video passes straight through."""

    def __init__(self) -> None:
        self.count = 0
        self._graph: Graph | None = None
        self._source = ""
        self._held: deque[av.VideoFrame] = deque()

    def __call__(self, frames: Iterator[av.VideoFrame]) -> Iterator[av.VideoFrame]:
        try:
            for frame in frames:
                if self._graph and _description(frame) != self._source:
                    yield from self._filtered(None)
                if frame.interlaced_frame:
                    self.count += 1
                    self._graph = self._graph or self._start(frame)
                yield from self._filtered(frame) if self._graph else [frame]
        except ClearwayError:
            yield from self._filtered(None)  # The frame before the damage is sound.
            raise
        yield from self._filtered(None)

    def _start(self, frame: av.VideoFrame) -> Graph:
        graph, self._source = Graph(), _description(frame)
        graph.link_nodes(
            graph.add("buffer", self._source),
            graph.add("bwdif", "mode=send_frame:deint=interlaced"),
            graph.add("buffersink"),
        ).configure()
        return graph

    def _filtered(self, frame: av.VideoFrame | None) -> Iterator[av.VideoFrame]:
        """The filter runs one frame behind. None empties it."""
        if not (graph := self._graph):
            return
        graph.vpush(frame)
        if frame is None:
            self._graph = None
        else:
            self._held.append(frame)
        while len(self._held) > (frame is not None):
            whole, woven = graph.vpull(), self._held.popleft()
            whole.time_base, whole.pts, whole.duration = woven.time_base, woven.pts, woven.duration
            yield whole


def _description(frame: av.VideoFrame) -> str:
    return (
        f"video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}:"
        f"time_base={frame.time_base}:colorspace={frame.colorspace}:range={frame.color_range}"
    )
