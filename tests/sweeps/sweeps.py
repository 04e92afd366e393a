"""Tiny sweeps, and a look at what MLflow holds of them."""

from mlflow import MlflowClient

from clearway.sweeps.space import Dimension
from clearway.sweeps.trials import Trial
from cluster.runs import TINY, write_photos

RATE = "optimizer.rate"
RATES = {RATE: Dimension(kind="log", values=[1e-9, 1e30])}


def trial_at(number, rate, *scores, state="complete"):
    rounds = dict(enumerate(scores, 1))
    return Trial(number=number, point={RATE: rate}, dimensions=RATES, scores=rounds, state=state)


def mlflow_of(home):
    uri = f"sqlite:///{home}/mlflow.db"
    return MlflowClient(uri, uri)


def parent_and_children(home):
    """Of the only sweep in `home`. The children are in the order of their trials."""
    client = mlflow_of(home)
    runs = client.search_runs([client.get_experiment_by_name("clearway").experiment_id])
    (parent,) = (run for run in runs if "mlflow.parentRunId" not in run.data.tags)
    children = [run for run in runs if run is not parent]
    assert {run.data.tags["mlflow.parentRunId"] for run in children} == {parent.info.run_id}
    return parent, sorted(children, key=lambda run: int(run.data.tags["trial.number"]))


def tiny_sweep(tmp_path, steps, *more, recipe="demo"):
    photos = write_photos(tmp_path / "photos")
    return ["tune", recipe, *TINY, "--photos", photos, "--steps", steps, *more]
