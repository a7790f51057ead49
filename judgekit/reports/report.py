"""A report, and the formats that it can be saved in."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from judgekit.core.errors import UsageError
from judgekit.core.types import Json, to_json
from judgekit.datasets import (
    SHEET_SUFFIXES,
    FileKind,
    append_text,
    check_replaceable,
    keeping_copy,
    kind_of,
    read_table,
    signed,
    was_edited,
    write_sheet,
    write_text,
)
from judgekit.reports.blocks import Block, Note
from judgekit.reports.glossary import Terms
from judgekit.reports.tables import in_columns, main_table, to_latex

_OTHER_FORMATS = (".parquet", ".feather", ".pkl", ".xls", ".gz", ".zip", ".pdf", ".docx", ".png")


@dataclass(frozen=True, repr=False)
class Report:
    title: str
    blocks: Sequence[Block]
    data: Json = field(default_factory=dict)
    """The same figures for programs: what `--json` prints."""
    caveat: str = ""
    """Which rows failed. A table that is saved alone ends with it, so that it still says so."""
    conclusion: str = ""
    """What a page opens with, if the first block does not say it in plain words."""
    terms: Terms = field(default_factory=dict)
    """What a page explains where it stands, beside the terms that all reports use."""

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

        opening = [Note(self.conclusion)] if self.conclusion else []
        return to_page(self.title, [*opening, *self.blocks], self.terms)

    def latex(self) -> str:
        return to_latex(main_table(self.blocks, self.caveat))

    def json(self) -> str:
        return to_json(self.data, indent=2) + "\n"

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write a page, or else what the name ends in: .md, .json, .txt, .csv, .tsv or .tex.

        A name with no extension, such as a CI job's summary has, gets Markdown added to it.
        """
        target = Path(path)
        check_report_path(target)
        suffix = target.suffix.lower()
        if not suffix:
            append_text(target, self.markdown())
        elif suffix in SHEET_SUFFIXES:
            self._save_table(target)
        elif suffix in (".md", ".txt"):
            text = self.markdown() if suffix == ".md" else self.text()
            with keeping_copy(target, lambda copy: not was_edited(copy)):
                write_text(target, signed(text, as_comment=suffix == ".md"))
        else:
            formats = {".json": self.json, ".tex": self.latex}
            write_text(target, formats.get(suffix, self.html)())
        return target

    def _save_table(self, path: Path) -> None:
        headings, rows = in_columns(main_table(self.blocks, self.caveat))
        # A column that the new table lacks may be one that someone added.
        with keeping_copy(path, lambda copy: {*read_table(copy).columns} <= {*headings}):
            write_sheet(path, headings, rows)

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        from judgekit.reports.page import to_fragment

        return to_fragment(self.title, self.blocks)


def check_report_path(path: Path) -> None:
    """Refuses a name at which a report would replace something else, or pass for it."""
    if path.suffix.lower() in _OTHER_FORMATS:
        raise UsageError(
            f"judgekit does not write {path.suffix} files, as {path} would be. A report's name "
            "ends in .html, .md, .txt, .json or .tex, and rows are saved as .jsonl, .csv or .xlsx."
        )
    if path.suffix or kind_of(path) is FileKind.RESULTS:
        check_replaceable(path, FileKind.REPORT)
