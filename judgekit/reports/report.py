"""A report, and the formats that it can be saved in."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from judgekit.datasets import write_text
from judgekit.reports.blocks import Block
from judgekit.types import Json, to_json


@dataclass(frozen=True, repr=False)
class Report:
    title: str
    blocks: Sequence[Block]
    data: Json = field(default_factory=dict)
    """The same figures for programs: what `--json` prints."""

    def text(self) -> str:
        from judgekit.reports.terminal import to_text

        return to_text(self.title, self.blocks)

    def print(self) -> None:
        """Write to standard output, in colour if that is a terminal."""
        from judgekit.reports.terminal import show

        show(self.title, self.blocks)

    def markdown(self) -> str:
        from judgekit.reports.markdown import to_markdown

        return to_markdown(self.title, self.blocks)

    def html(self) -> str:
        """One page that needs no other file and no network."""
        from judgekit.reports.page import to_page

        return to_page(self.title, self.blocks)

    def json(self) -> str:
        return to_json(self.data, indent=2) + "\n"

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write a page, or Markdown, JSON or text if the name ends in .md, .json or .txt."""
        formats = {".md": self.markdown, ".json": self.json, ".txt": self.text}
        write_text(path, formats.get(Path(path).suffix.lower(), self.html)())
        return Path(path)

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        from judgekit.reports.page import to_fragment

        return to_fragment(self.title, self.blocks)
