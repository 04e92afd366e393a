"""`--network`, for every command that opens a MODEL."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

COMMANDS = ("bench", "evaluate", "export", "promote", "restore", "serve")
Networks = Annotated[
    list[str] | None,
    typer.Option(metavar="MODULE:CLASS", help="A network of your own that the weights may import."),
]


def with_network_option(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def run(*, network: list[str] | None = None, **options: Any) -> None:
        if network:
            from clearway_models.networks import allow_networks

            allow_networks(network)
        command(**options)

    signature = inspect.signature(command)
    option = inspect.Parameter(
        "network", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Networks
    )
    vars(run)["__signature__"] = signature.replace(
        parameters=[*signature.parameters.values(), option]
    )
    run.__annotations__ = {**command.__annotations__, "network": Networks}
    return run
