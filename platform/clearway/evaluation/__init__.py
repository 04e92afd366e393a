"""Scores, detection and reports."""
