"""Tracking, the model registry and promotion: the only importer of MLflow."""
