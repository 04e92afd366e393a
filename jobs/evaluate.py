"""The same as `clearway evaluate`."""

from _launch import launch

launch("evaluate")
