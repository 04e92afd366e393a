"""The same as `clearway ablate`."""

from _launch import launch

launch("ablate")
