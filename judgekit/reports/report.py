"""A report, and the formats that it can be saved in."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from judgekit.datasets import SHEET_SUFFIXES, write_sheet, write_text
from judgekit.reports.blocks import Block
from judgekit.reports.tables import in_columns, main_table, to_latex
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

    def latex(self) -> str:
        return to_latex(main_table(self.blocks))

    def json(self) -> str:
        return to_json(self.data, indent=2) + "\n"

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write a page, or else what the name ends in: .md, .json, .txt, .csv, .tsv or .tex."""
        formats = {".md": self.markdown, ".json": self.json, ".txt": self.text, ".tex": self.latex}
        if (suffix := Path(path).suffix.lower()) in SHEET_SUFFIXES:
            write_sheet(path, *in_columns(main_table(self.blocks)))
        else:
            write_text(path, formats.get(suffix, self.html)())
        return Path(path)

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        from judgekit.reports.page import to_fragment

        return to_fragment(self.title, self.blocks)
