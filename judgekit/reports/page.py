"""Reports as HTML: a whole page, or a fragment for a notebook."""

import base64
import hashlib
from collections.abc import Sequence
from functools import cache
from itertools import groupby
from pathlib import Path

import jinja2

from judgekit.core.resources import __version__
from judgekit.core.types import Json, to_json
from judgekit.core.types.image import data_url
from judgekit.reports.blocks import Block, Plot, Table, Transcripts, all_printable, printable
from judgekit.reports.plots import plot_url

_ASSETS = Path(__file__).with_name("assets")
_ROOM_FOR_VIEWS = 20_000_000
_PICTURE_SIDE = 512


def to_page(title: str, blocks: Sequence[Block]) -> str:
    pictures = _pictures(blocks)
    room = _ROOM_FOR_VIEWS
    tables = [block for block in blocks if isinstance(block, Table) and block.views]
    views = {id(table): _views(table, pictures, room // len(tables)) for table in tables}
    return _template("page.html").render(
        title=title,
        # Neighbouring plots share a row where there is room.
        runs=[(plots, list(run)) for plots, run in groupby(blocks, lambda b: isinstance(b, Plot))],
        views=views,
        pictures=pictures,
        tags={tag for b in blocks if isinstance(b, Transcripts) for t in b.items for tag in t.tags},
        **bundle([_ASSETS / "page.js"]),
    )


def bundle(scripts: Sequence[Path], *styles: Path) -> dict[str, str]:
    """For a page's template: the shared table and row view, with its own scripts and styles."""
    code, style = (
        "\n".join(path.read_text(encoding="utf-8") for path in paths)
        for paths in (
            [_ASSETS / "rows.js", *scripts],
            [_ASSETS / "page.css", _ASSETS / "rows.css", *styles],
        )
    )
    hashed = base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()
    return {"style": style, "script": code, "script_hash": hashed, "version": __version__}


def _views(table: Table, pictures: dict[str, str], room: int) -> list[Json]:
    """As many as fit in `room` characters. Their pictures are added to `pictures`."""
    found: list[Json] = []
    assert table.views is not None
    for views in table.views():
        found.append(all_printable({"views": [view.to_dict() for view in views]}))
        room -= len(to_json(found[-1]))
        for image in (image for view in views for image in view.case.all_images):
            if image.digest not in pictures and not image.url:
                pictures[image.digest] = data_url(image, _PICTURE_SIDE)
                room -= len(pictures[image.digest])
        if room < 0:
            break
    return found


def to_fragment(title: str, blocks: Sequence[Block]) -> str:
    return _template("fragment.html").render(title=title, blocks=blocks)


def _pictures(blocks: Sequence[Block]) -> dict[str, str]:
    urls = {}
    for block in (block for block in blocks if isinstance(block, Transcripts)):
        for entry in (entry for item in block.items for entry in item.entries):
            for image in entry.images:
                if image.digest not in urls:
                    urls[image.digest] = data_url(image, block.image_side)
    return urls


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
