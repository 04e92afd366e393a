"""Sweeps: Ray Tune runs the trials, Optuna chooses their settings and ASHA stops the poor."""

import clearway.cluster  # noqa: F401  Ray reads its defaults when it is first imported.
