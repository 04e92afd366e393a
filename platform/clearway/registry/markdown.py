"""MLflow's pages, and Markdown for them. Links are relative, so they hold under any address."""

import re
from urllib.parse import quote

from mlflow.entities import Run

from clearway.registry.catalog import Version

# Markup, and what MLflow's renderer turns into links, mentions and emoji by itself.
ACTIVE = re.compile(r"[\\`*_\[\]<>&|~@]|:(?=//|[\w+-]+:)|(?<=www)\.", re.IGNORECASE)


def plain(text: str) -> str:
    """Users' text as part of one line, which shows as it was typed."""
    line = " ".join(text.encode(errors="replace").decode().split())
    return ACTIVE.sub(lambda match: f"&#{ord(match[0])};", line)


def runs_page(experiment: str, below: str = "") -> str:
    # Without the query, MLflow shows the menus for language models.
    return f"#/experiments/{experiment}/runs{below}?workflowType=machine_learning"


def run_page(run: Run, artifact: str = "") -> str:
    below = f"/{run.info.run_id}" + (artifact and f"/artifacts/{artifact}")
    return runs_page(run.info.experiment_id, below)


def run_link(text: str, run: Run, artifact: str = "") -> str:
    return f"[{plain(text)}]({run_page(run, artifact)})"


def version_link(version: Version) -> str:
    page = f"#/models/{quote(version.name, safe='')}/versions/{version.number}"
    return f"[{plain(str(version))}]({page})"
