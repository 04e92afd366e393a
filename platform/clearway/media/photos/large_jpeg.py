"""Opens a JPEG under Clearway's limit on pixels. Pillow's is below what phones make."""

import io
import re

from PIL.JpegImagePlugin import JpegImageFile

SEGMENT = re.compile(rb"\xff([^\x00\x01\xd0-\xd9\xff])(..)", re.DOTALL)  # Its kind and length.
FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
ONE_PIXEL = b"\0\1\0\1"


def _size_offset(data: bytes) -> int:
    at = 0
    while segment := SEGMENT.search(data, at):
        if segment[1][0] in FRAMES:
            return segment.end() + 1
        at = segment.start(2) + int.from_bytes(segment[2])
    raise SyntaxError("it has no frame")


class LargeJpeg(JpegImageFile):
    """Pillow checks the size as it reads the header, so it reads one that states a single pixel."""

    def __init__(self, data: bytes) -> None:
        at = _size_offset(data)
        super().__init__(io.BytesIO(b"".join((data[:at], ONE_PIXEL, data[at + 4 :]))))
        height, width = (int.from_bytes(data[each : each + 2]) for each in (at, at + 2))
        if self.size != (1, 1) or not height * width:
            raise SyntaxError("its header is malformed")
        self.fp, self._size = io.BytesIO(data), (width, height)
        whole = (0, 0, width, height)  # No extents mean the same, and `draft` leaves them so.
        self.tile = [each._replace(extents=each.extents and whole) for each in self.tile]
