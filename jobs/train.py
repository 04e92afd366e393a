"""The same as `clearway train`."""

from _launch import launch

launch("train")
