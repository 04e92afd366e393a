"""Timings beside plain rivals, and long runs. They are for developers, and are not installed."""
