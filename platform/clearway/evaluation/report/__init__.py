"""The HTML, CSV and JSON files that `evaluate --report` writes."""
