"""A command's result on stdout: text and tables for people, or one JSON object."""

import json
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import typer
from rich.cells import cell_len, set_cell_size

JsonFlag = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]


def emit(result: Mapping[str, Any], text: str, as_json: bool) -> None:
    print(json.dumps(result, allow_nan=False) if as_json else text, flush=True)


def text_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(cell_len, column)) for column in zip(header, *rows, strict=True)]
    return "\n".join("  ".join(map(set_cell_size, row, widths)).rstrip() for row in (header, *rows))


def gate_lines(gates: Sequence[Mapping[str, Any]]) -> list[str]:
    return [f"{'pass' if g['passed'] else 'FAIL'}  {g['name']}: {g['finding']}" for g in gates]
