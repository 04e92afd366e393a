"""A module for each photo format, with `decode(data, max_pixels)` and `encode(photo)`.

They raise whatever their library raises; `clearway.media.photos` names the file.
"""
