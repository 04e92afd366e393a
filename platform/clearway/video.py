"""Video from Python: `VideoRestorer` frame by frame, or `restore_video` from a source to a file."""

from clearway.restoration.video import VideoRestorer
from clearway.restoration.video_job import restore_video

__all__ = ["VideoRestorer", "restore_video"]
