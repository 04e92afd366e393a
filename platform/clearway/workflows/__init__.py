"""One module for each use case, which reads from top to bottom as that job."""
