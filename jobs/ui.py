"""The same as `clearway ui`."""

from _launch import launch

launch("ui")
