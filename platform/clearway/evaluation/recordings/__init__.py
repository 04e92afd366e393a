"""Judges models on a camera's recordings, where a clear frame of the view is the only truth."""
