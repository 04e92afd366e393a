from typing import Annotated, Any

from typer import Argument

from clearway.cli.output import JsonFlag, emit, text_table

HEADER = ("Model", "Aliases", "Created (UTC)", "Last decision", "Scores")


def command(
    name: Annotated[str | None, Argument(help="List only this registered model.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """List registered versions with their aliases and scores."""
    from clearway.registry.aliases import CHAMPION
    from clearway.registry.catalog import list_versions
    from clearway.registry.client import connect

    versions = list_versions(connect(), name)
    champions = {v["name"]: v["model"] for v in versions if CHAMPION in v["aliases"]}
    sole = next(iter(champions.values())) if len(champions) == 1 else champions.get("default")
    text = text_table(HEADER, [row for version in versions for row in _rows(version)])
    emit(
        {"champion": sole, "champions": champions, "versions": versions},
        text if versions else "No models yet: `clearway train` registers one.",
        as_json,
    )


def _rows(version: dict[str, Any]) -> list[list[str]]:
    """A line for each data set that the version was scored on."""
    places = {f"on {record['data']}": record["metrics"] for record in version["scores"]}
    places["on training's validation set"] = version["validation"]
    first, *rest = [
        ", ".join(f"{metric} {value:.4g}" for metric, value in scores.items()) + f" {place}"
        for place, scores in places.items()
        if scores
    ] or [""]
    created = version["created"][:16].replace("T", " ")
    decision = version["decisions"][-1]["outcome"] if version["decisions"] else ""
    model = version["model"] + " (shipped)" * version["shipped"]
    return [
        [model, ", ".join(version["aliases"]), created, decision, first],
        *(["", "", "", "", scores] for scores in rest),
    ]
