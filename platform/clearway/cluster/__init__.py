"""Work on Ray: the only importer of Ray and Optuna."""
