"""Reports as HTML: a whole page, or a fragment for a notebook."""

import base64
import hashlib
from collections.abc import Sequence
from functools import cache
from itertools import groupby
from pathlib import Path

import jinja2

from judgekit.reports.blocks import Block, Plot, Transcripts, printable
from judgekit.reports.plots import plot_url
from judgekit.resources import VERSION
from judgekit.types.image import data_url

_ASSETS = Path(__file__).with_name("assets")


def to_page(title: str, blocks: Sequence[Block]) -> str:
    script = (_ASSETS / "page.js").read_text(encoding="utf-8")
    return _template("page.html").render(
        title=title,
        # Neighbouring plots share a row where there is room.
        runs=[(plots, list(run)) for plots, run in groupby(blocks, lambda b: isinstance(b, Plot))],
        pictures=_pictures(blocks),
        style=(_ASSETS / "page.css").read_text(encoding="utf-8"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        version=VERSION,
    )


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
    environment.filters |= {"kind": lambda block: type(block).__name__, "plot_url": plot_url}
    return environment.get_template(name)
