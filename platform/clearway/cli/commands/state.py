"""`clearway state`."""

from typing import Annotated

import typer

from clearway.cli.output import JsonFlag, emit, text_table
from clearway.runtime import storage


def command(
    free: Annotated[
        bool, typer.Option("--free", help="Remove what is listed as freeable.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Show what the state folder holds, and free what is no longer needed."""
    from rich.filesize import decimal

    from clearway.workflows import state as inventory

    entries = inventory.take_inventory()
    if free:
        inventory.free(entries)
    root = storage.redact(storage.state_root())
    size, freeable = sum(each.size for each in entries), sum(each.freeable for each in entries)
    listed = [
        {"name": each.name, "size": each.size, "freeable": each.freeable, "note": each.note}
        for each in entries
    ]
    rows = [
        [each.name, decimal(each.size), decimal(each.freeable) if each.freeable else "", each.note]
        for each in entries
    ]
    table = text_table(["name", "size", "freed" if free else "freeable", ""], rows)
    outcome = f"{decimal(freeable)} freed" if free else f"--free would free {decimal(freeable)}"
    result = {"root": root, "entries": listed, "size": size, "freeable": freeable}
    result["freed"] = freeable if free else 0
    emit(result, f"{table}\n\n{root}: {decimal(size)}; {outcome}", as_json)
