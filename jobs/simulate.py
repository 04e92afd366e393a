"""The same as `clearway simulate`."""

from _launch import launch

launch("simulate")
