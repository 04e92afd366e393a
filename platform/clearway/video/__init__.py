"""Video from Python: `VideoRestorer` frame by frame, or `restore_video` from a source to a file."""

from clearway.video.job import restore_video
from clearway.video.restorer import VideoRestorer

__all__ = ["VideoRestorer", "restore_video"]
