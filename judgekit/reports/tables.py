"""A report's main table, for a spreadsheet or a paper."""

import re
from collections.abc import Sequence
from dataclasses import replace

from judgekit.core.types import Figure
from judgekit.reports.blocks import Block, Cell, Table, Tiles, printable

_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "−": "$-$",
    "–": "--",
    "×": r"$\times$",
} | {sign: f"\\{sign}" for sign in "&%$#_{}"}


def main_table(blocks: Sequence[Block], caveat: str) -> Table:
    """The table that is marked as such, or else the headline figures."""
    tables = [block for block in blocks if isinstance(block, Table) and block.rows]
    tiles = [tile for block in blocks if isinstance(block, Tiles) for tile in block.items]
    rows: list[list[Cell]] = [[t.label, t.figure, t.figure.n] for t in tiles if t.figure]
    fallback = Table(["Figure", "Value", "Rows"], rows) if rows or not tables else tables[0]
    found = next((table for table in tables if table.main), fallback)
    if not caveat:
        return found
    last: list[Cell] = [caveat, *(None for _ in found.columns[1:])]
    return replace(found, rows=[*found.rows, last])


def in_columns(table: Table) -> tuple[list[str], list[list[object]]]:
    """The headings and the rows, with each figure's interval in two more columns."""
    places = range(len(table.columns))
    ranged = [any(isinstance(row[place], Figure) for row in table.rows) for place in places]
    headings = []
    for name, has_interval in zip(table.columns, ranged, strict=True):
        heading = printable(name) or "Name"
        headings.append(heading)
        if has_interval:
            headings += [f"{heading} low", f"{heading} high"]

    def spread(cell: Cell, has_interval: bool) -> Sequence[object]:
        if isinstance(cell, Figure):
            return cell.value, *(cell.ci or (None, None))
        shown = printable(cell) if isinstance(cell, str) else cell
        return (shown, None, None) if has_interval else (shown,)

    rows = [[part for parts in map(spread, row, ranged) for part in parts] for row in table.rows]
    return headings, rows


def to_latex(table: Table) -> str:
    """A `tabular` that needs no package."""
    alignment = "".join("r" if numeric else "l" for numeric in table.numeric)
    body = [_line(table.texts(row)) for row in table.rows]
    lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\hline", _line(table.columns), r"\hline"]
    return "\n".join([*lines, *body, r"\hline", r"\end{tabular}", ""])


def _line(cells: Sequence[str]) -> str:
    escaped = (
        "".join(_LATEX.get(sign, sign) for sign in " ".join(printable(c).split())) for c in cells
    )
    # After the line break before it, a bracket or a star would be read as that break's option.
    return re.sub(r"^[\[*]", r"{}\g<0>", " & ".join(escaped)) + r" \\"
