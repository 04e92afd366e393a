"""XMP for the restored photo: all of it, but for what describes data that is not carried over."""

import re
from xml.dom import minidom
from xml.parsers.expat import ExpatError

# Gain maps, depth maps, motion photos and continued XMP all follow the picture in its file.
ATTACHMENTS = re.compile(
    r"(hdrgm|HDRGainMap|Container|GContainer|GDepth|GImage|GAudio|xmpNote):\w+"
    r"|(GCamera|Camera):(MotionPhoto|MicroVideo)\w*|xmp:Thumbnails"
)
ORIENTATION = re.compile(rb"""(tiff:Orientation(?:\s*=\s*["']|>))\d""")


def _without_attachments(xmp: bytes) -> bytes | None:
    try:
        document = minidom.parseString(xmp.rstrip(b"\0"))
        for element in document.getElementsByTagName("*"):
            if ATTACHMENTS.fullmatch(element.tagName) and element.parentNode:
                element.parentNode.removeChild(element)
            for name in [*filter(ATTACHMENTS.fullmatch, element.attributes.keys())]:
                element.removeAttribute(name)
        return "".join(node.toxml() for node in document.childNodes).encode()
    except (ExpatError, RecursionError):
        return None  # Broken XMP is no reason to refuse sound pixels.


def carried_over(xmp: bytes | str | None, turned: bool) -> bytes | None:
    """`turned` says that the pixels have been turned upright."""
    if not xmp:
        return None
    xmp = xmp.encode() if isinstance(xmp, str) else xmp
    xmp = ORIENTATION.sub(rb"\g<1>1", xmp) if turned else xmp
    return _without_attachments(xmp) if ATTACHMENTS.search(xmp.decode("latin-1")) else xmp
