"""The same as `clearway serve`."""

from _launch import launch

launch("serve")
