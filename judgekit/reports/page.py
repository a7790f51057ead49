"""Reports as HTML: a whole page, or a fragment for a notebook."""

import base64
import hashlib
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import jinja2

from judgekit.core.resources import __version__
from judgekit.core.types import Figure, Json, to_json
from judgekit.core.types.image import data_url
from judgekit.reports.blocks import (
    Bars,
    Block,
    Heading,
    Note,
    Plot,
    Table,
    Tiles,
    Transcripts,
    all_printable,
    printable,
)
from judgekit.reports.glossary import GENERAL, Terms, terms_in
from judgekit.reports.names import ShortNames
from judgekit.reports.plots import plot_url

_ASSETS = Path(__file__).with_name("assets")
_SHARED_SCRIPTS = ("search.js", "filters.js", "frames.js", "rows.js")
_ROOM_FOR_VIEWS = 20_000_000
_ROOM_FOR_PICTURES = 12_000_000
_PICTURE_SIDE = 512


class _Stretch(NamedTuple):
    """Blocks that stand together, and the terms that are explained under them."""

    blocks: list[Block]
    are_plots: bool
    terms: Terms


def to_page(title: str, blocks: Sequence[Block], terms: Terms) -> str:
    blocks = [each for each in blocks if not (isinstance(each, Note) and each.tone == "legend")]
    pictures: dict[str, str] = {}
    transcripts = [block for block in blocks if isinstance(block, Transcripts)]
    with_pictures = {id(block): _add_pictures(block, pictures) for block in transcripts}
    tables = [block for block in blocks if isinstance(block, Table) and block.views]
    views = {id(table): _views(table, pictures, _ROOM_FOR_VIEWS // len(tables)) for table in tables}
    return _template("page.html").render(
        title=title,
        stretches=list(_stretches(blocks, terms)),
        short=ShortNames([title, *(text for block in blocks for text in _own_words(block))]),
        views=views,
        pictures=pictures,
        with_pictures=with_pictures,
        tags={tag for block in transcripts for item in block.items for tag in item.tags},
        **bundle([_ASSETS / "saved_table.js", _ASSETS / "page.js"]),
    )


def _stretches(blocks: Sequence[Block], terms: Terms) -> Iterator[_Stretch]:
    """Explains a general term once, and the report's own once under each heading."""
    runs: list[list[Block]] = []
    # Neighbouring plots share a row where there is room, and notes are read without a break.
    for kind, run in groupby(blocks, type):
        if kind in (Plot, Note):
            runs.append(list(run))
        else:
            runs += [[block] for block in run]
    explained: set[str] = set()
    for together in runs:
        new = {}
        if isinstance(together[0], Heading):
            explained &= {term.lower() for term in GENERAL}
        else:
            words = [text for block in together for text in _own_words(block)]
            for term, meaning in terms_in(words, {**GENERAL, **terms}).items():
                if term.lower() not in explained:
                    explained.add(term.lower())
                    new[term] = meaning
        yield _Stretch(together, isinstance(together[0], Plot), new)


def _own_words(block: Block) -> Iterator[str]:
    """What a block says, without the cases that it lists."""
    match block:
        case Heading(text) | Note(text):
            yield text
        case Tiles(items):
            for tile in items:
                yield from (tile.label, tile.detail)
        case Bars(title, counts):
            yield from (title, *(label for label, _ in counts))
        case Plot(title, summary):
            yield from (title, summary)
        case Table() if block.rows:
            yield from (block.title, *block.columns)
            if not block.searchable:
                cells = [cell for row in block.rows for cell in row]
                yield from (cell for cell in cells if isinstance(cell, str))
                if any(isinstance(cell, Figure) and cell.ci for cell in cells):
                    yield "interval"  # Its brackets need the word explained.


def bundle(scripts: Sequence[Path], *styles: Path) -> dict[str, str]:
    """For a page's template: the shared table and row view, with its own scripts and styles."""
    code = _joined([*(_ASSETS / name for name in _SHARED_SCRIPTS), *scripts])
    style = _joined([_ASSETS / "page.css", _ASSETS / "rows.css", *styles])
    hashed = base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()
    return {"style": style, "script": code, "script_hash": hashed, "version": __version__}


def _joined(paths: Sequence[Path]) -> str:
    return "\n".join(path.read_text(encoding="utf-8") for path in paths)


def _views(table: Table, pictures: dict[str, str], room: int) -> list[Json]:
    """As many as fit in `room` characters. Their pictures are added to `pictures`."""
    found: list[Json] = []
    assert table.views is not None
    for views in table.views():
        found.append(all_printable({"views": [view.to_dict() for view in views]}))
        room -= len(to_json(found[-1]))
        for image in (image for view in views for image in view.images):
            if image.digest not in pictures and not image.url:
                pictures[image.digest] = data_url(image, _PICTURE_SIDE)
                room -= len(pictures[image.digest])
        if room < 0:
            break
    return found


def to_fragment(title: str, blocks: Sequence[Block]) -> str:
    return _template("fragment.html").render(title=title, blocks=blocks)


def _add_pictures(block: Transcripts, pictures: dict[str, str]) -> int:
    """Adds the pictures of as many transcripts as there is room for, and returns that number."""
    room = _ROOM_FOR_PICTURES
    for place, item in enumerate(block.items):
        for image in (image for entry in item.entries for image in entry.images):
            if image.digest in pictures:
                continue
            if room < 0:
                return place
            pictures[image.digest] = data_url(image, block.image_side)
            room -= len(pictures[image.digest])
    return len(block.items)


@cache
def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_ASSETS),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"kind": lambda b: type(b).__name__, "plot_url": plot_url, "id": id}
    return environment.get_template(name)
