"""Parquet shards, their manifest, splits and paired folders."""
