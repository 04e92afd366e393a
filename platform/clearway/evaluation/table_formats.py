"""Tables as CSV, Markdown and LaTeX. In each, what a user wrote stays text."""

import csv
import html
import io
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from clearway.evaluation.pages import Table

Records = Sequence[Mapping[str, Any]]
# What pandas leaves as it is, and TeX's default font would draw as something else.
TEX_SIGNS = {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$"}


def table_files(stem: str, tables: Sequence[Table], records: Records) -> dict[str, bytes]:
    """The CSV has `records`, whose numbers are neither rounded nor joined to their intervals."""
    return {
        f"{stem}.csv": as_csv(records),
        f"{stem}.md": as_markdown(tables).encode(),
        f"{stem}.tex": as_latex(tables).encode(),
    }


def as_csv(records: Records) -> bytes:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for row in records for key in row)))
    writer.writeheader()
    writer.writerows({key: _as_text(value) for key, value in row.items()} for row in records)
    return text.getvalue().encode("utf-8-sig", "replace")  # Excel needs the mark to read UTF-8.


def _as_text(value: Any) -> Any:
    """Spreadsheets run a cell that starts like a formula, unless an apostrophe comes first."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if is_formula else value


def as_markdown(tables: Sequence[Table]) -> str:
    from markdownify import markdownify
    from prettytable import PrettyTable, TableStyle

    def escaped(text: str) -> str:
        paragraph = f"<p>{html.escape(_one_line(text))}</p>"
        return markdownify(paragraph, escape_misc=True).replace("$", r"\$")  # GitHub's maths.

    blocks = []
    for table in tables:
        writer = PrettyTable(_distinct(table.header, escaped))
        writer.set_style(TableStyle.MARKDOWN)
        writer.align = "l"
        writer.add_rows([[escaped(name), *numbers] for name, *numbers in table.rows])
        blocks.append(f"## {escaped(table.title)}\n\n{writer.get_string()}\n")
    return "\n".join(blocks)


def _distinct(header: Sequence[str], escaped: Callable[[str], str]) -> list[str]:
    """The writer refuses equal headings. Markdown does not show the spaces that part them."""
    names = list(map(escaped, header))
    return [name + " " * names[:place].count(name) for place, name in enumerate(names)]


def as_latex(tables: Sequence[Table]) -> str:
    return "\n".join(["% Needs \\usepackage{booktabs}.", *map(_latex_table, tables)])


def _latex_table(table: Table) -> str:
    import pandas as pd

    def styled(rows: Sequence[Sequence[str]], header: Sequence[str]) -> Any:
        frame = pd.DataFrame([list(map(_one_line, row)) for row in rows])
        frame.columns = pd.Index(map(_one_line, header))
        style = frame.style.hide().format(_tex_text, escape="latex")
        return style.format_index(_tex_text, axis="columns", escape="latex")

    # pandas escapes only cells, so the caption goes through one.
    caption = styled([[table.title]], [""]).hide(axis="columns").to_string().strip()
    columns = "l" + "r" * (len(table.header) - 1)
    return styled(table.rows, table.header).to_latex(
        caption=caption, column_format=columns, hrules=True, position_float="centering"
    )


def _tex_text(escaped: str) -> str:
    # A leading [ or * would be read as part of the line break before it, and -- as a dash.
    return re.sub(r"^(?=[\[*])|(?<=-)(?=-)", "{}", escaped).translate(str.maketrans(TEX_SIGNS))


def _one_line(text: str) -> str:
    """A file's name may hold line breaks, and bytes that are not text."""
    return "".join(each if each.isprintable() else " " for each in text).strip()
