"""Reports as Markdown, for a pull request or a job summary."""

import re
from collections.abc import Iterable, Iterator, Sequence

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

_MARKUP = re.compile(r"[\\`*_\[\]|~$#]")


def to_markdown(title: str, blocks: Sequence[Block]) -> str:
    parts = [f"# {_escape(title)}", *(part for block in blocks for part in _parts(block))]
    return "\n\n".join(parts) + "\n"


def _parts(block: Block) -> Iterator[str]:
    match block:
        case Heading(text):
            yield f"## {_escape(text)}"
        case Note(text, "verbatim"):
            yield "\n".join(f"    {line}" for line in printable(text).splitlines())
        case Note(text, tone):
            yield f"{'' if tone in ('plain', 'muted', 'legend') else '> '}{_escape(text)}"
        case Tiles(items):
            yield "\n".join(
                f"- {_escape(tile.label)}: **{_escape(tile.value)}**"
                + (f" ({_escape(tile.detail)})" if tile.detail else "")
                for tile in items
            )
        case Bars(title):
            rows = [(label, count, f"{share:.0%}") for label, count, share, _ in block.shares()]
            yield from _parts(Table([title, "Rows", "Share"], rows))
        case Table() if block.shown:
            if block.title:
                yield f"**{_escape(block.title)}**"
            rule = "".join("|---:" if numeric else "|---" for numeric in block.numeric) + "|"
            body = (_line(block.texts(row)) for row in block.shown)
            yield "\n".join([_line(block.columns), rule, *body])
            if hidden := len(block.rows) - len(block.shown):
                yield f"… and {counted(hidden, 'more row')}"
        case Plot(title, summary):
            yield f"*{_escape(title)}:* {_escape(summary)}"


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(map(_escape, cells))} |"


def _escape(text: str) -> str:
    text = _MARKUP.sub(r"\\\g<0>", " ".join(printable(text).split()))
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
