"""The same as `clearway tally`."""

from _launch import launch

launch("tally")
