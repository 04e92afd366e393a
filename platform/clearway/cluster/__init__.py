"""Work on Ray: the only importer of Ray and Optuna."""

from clearway.cluster.environment import apply_defaults

apply_defaults()
