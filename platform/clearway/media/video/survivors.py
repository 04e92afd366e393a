"""Counts the frames that can be played from a file whose writing failed."""

from contextlib import suppress
from pathlib import Path

import av


def playable_frames(path: Path) -> int:
    count = 0
    with suppress(av.FFmpegError, IndexError), av.open(path, metadata_errors="replace") as file:
        stream = file.streams.video[0]
        # Only the end can be torn, so only what follows the last key frame is decoded.
        last: list[av.Packet] = []
        with suppress(av.FFmpegError):
            for packet in file.demux(stream):
                if packet.is_keyframe:
                    count, last = count + len(last), []
                if packet.size:
                    last.append(packet)
        for each in [*last, None]:
            count += sum(not frame.is_corrupt for frame in stream.decode(each))
    return count
