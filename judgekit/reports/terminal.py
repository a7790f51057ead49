"""Reports as text. Strings reach rich as `Text`, so that none is read as markup."""

import io
import sys
from collections.abc import Iterator, Sequence

from rich import box
from rich.console import Console, RenderableType
from rich.segment import Segment, Segments
from rich.table import Table as Grid
from rich.text import Text

from judgekit.reports.blocks import (
    Bars,
    Block,
    Heading,
    Note,
    Plot,
    Table,
    Tiles,
    counted,
    printable,
)

_WIDTH_WITHOUT_TERMINAL = 110
_BAR_LENGTH = 30
_CELL_LENGTH = 140
_STYLES = {"plain": "", "muted": "dim", "good": "green", "warning": "yellow", "bad": "red"}
_STYLES["legend"] = _STYLES["muted"]


def show(title: str, blocks: Sequence[Block]) -> None:
    width = None if sys.stdout.isatty() else _WIDTH_WITHOUT_TERMINAL
    _draw(Console(width=width, force_jupyter=False), title, blocks)


def to_text(title: str, blocks: Sequence[Block]) -> str:
    buffer = io.StringIO()
    console = Console(
        file=buffer, width=_WIDTH_WITHOUT_TERMINAL, color_system=None, force_jupyter=False
    )
    _draw(console, title, blocks)
    return "\n".join(line.rstrip() for line in buffer.getvalue().splitlines())


def _draw(console: Console, title: str, blocks: Sequence[Block]) -> None:
    console.print(_text(title, "bold"))
    for block in blocks:
        parts = list(_parts(block, "#" if console.options.ascii_only else "█"))
        if parts:
            console.print()
        for part in parts:
            console.print(part, crop=False)


def _parts(block: Block, bar: str) -> Iterator[RenderableType]:
    match block:
        case Heading(text):
            yield _text(text, "bold underline")
        case Note(text, "verbatim"):
            yield Segments([Segment(printable(text)), Segment.line()])  # Not wrapped.
        case Note(text, tone):
            yield _text(text, _STYLES[tone])
        case Tiles(items):
            grid = Grid.grid(padding=(0, 2))
            for tile in items:
                grid.add_row(
                    _text(tile.label), _text(tile.value, "bold"), _text(tile.detail, "dim")
                )
            yield grid
        case Bars(title):
            yield _text(title, "bold")
            grid = Grid.grid(padding=(0, 2))
            for justify in ("left", "right", "right", "left"):
                grid.add_column(justify=justify)
            for label, count, share, length in block.shares():
                drawn = _text(bar * round(length * _BAR_LENGTH), "cyan")
                grid.add_row(_text(label), f"{count:,}", f"{share:.0%}", drawn)
            yield grid
        case Table() if block.shown:
            yield from _table(block)
        case Plot(title, summary):
            yield _text(f"{title}: {summary}", "dim")


def _table(table: Table) -> Iterator[RenderableType]:
    if table.title:
        yield _text(table.title, "bold")
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name, numeric in zip(table.columns, table.numeric, strict=True):
        grid.add_column(_text(name), justify="right" if numeric else "left", overflow="fold")
    for row in table.shown:
        texts = table.texts(row)
        if table.searchable:
            texts = list(map(_clip, texts))
        grid.add_row(*map(_text, texts))
    yield grid
    if hidden := len(table.rows) - len(table.shown):
        yield _text(f"… and {counted(hidden, 'more row')}", "dim")


def _clip(text: str) -> str:
    line = " ".join(text[: 4 * _CELL_LENGTH].split())
    return line if len(line) <= _CELL_LENGTH else f"{line[: _CELL_LENGTH - 1]}…"


def _text(text: str, style: str = "") -> Text:
    return Text(printable(text), style=style)
