"""MLflow stores a copy of this file in each model, so it names only the public entry point."""

from mlflow.models import set_model

from clearway.serving import ServedModel

set_model(ServedModel())
