"""The same as `clearway adapt`."""

from _launch import launch

launch("adapt")
