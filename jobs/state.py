"""The same as `clearway state`."""

from _launch import launch

launch("state")
