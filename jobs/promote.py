"""The same as `clearway promote`."""

from _launch import launch

launch("promote")
