"""Plain-text tables, which never wrap or cut a name."""

from collections.abc import Sequence

from rich.cells import cell_len, set_cell_size


def text_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(cell_len, column)) for column in zip(header, *rows, strict=True)]
    return "\n".join("  ".join(map(set_cell_size, row, widths)).rstrip() for row in (header, *rows))
