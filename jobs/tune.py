"""The same as `clearway tune`."""

from _launch import launch

launch("tune")
