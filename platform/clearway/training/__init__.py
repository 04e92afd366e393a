"""One training loop for every objective. It knows neither Ray nor MLflow."""
