"""Loading a model and running it on pictures of any size."""
