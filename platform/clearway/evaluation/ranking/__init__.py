"""The preference study: a blind ranking page, and the tally of its answers."""
