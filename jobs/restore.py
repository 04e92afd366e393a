"""The same as `clearway restore`."""

from _launch import launch

launch("restore")
