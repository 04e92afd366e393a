"""The same as `clearway cluster`."""

from _launch import launch

launch("cluster")
