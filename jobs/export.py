"""The same as `clearway export`."""

from _launch import launch

launch("export")
