"""The same as `clearway rollback`."""

from _launch import launch

launch("rollback")
