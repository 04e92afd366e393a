"""The same as `clearway models`."""

from _launch import launch

launch("models")
