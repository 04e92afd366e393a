"""Video files, cameras and streams: bytes to frames and back."""
