from typing import Annotated

from typer import Argument

from clearway.cli.output import JsonFlag, emit


def command(
    name: Annotated[str, Argument(help="A registered model's name, such as default.")],
    as_json: JsonFlag = False,
) -> None:
    """Go back to the previous champion, or from the first one to the shipped model."""
    from clearway.registry.aliases import rollback
    from clearway.registry.client import connect

    restored, deposed = rollback(connect(), name)
    result = {"champion": str(restored), "previous": str(deposed)}
    emit(result, f"The champion is now {restored}, in place of {deposed}.", as_json)
