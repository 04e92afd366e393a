"""Sweeps: Ray Tune runs the trials, Optuna chooses their settings and ASHA stops the poor."""
