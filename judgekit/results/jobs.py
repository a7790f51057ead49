"""What every command's work looks like from outside, and what every result in Python can do."""

import os
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

from judgekit.core.keywords import in_python_terms, with_keywords_for_flags
from judgekit.core.types import Json
from judgekit.reports import Note, Report, Tiles
from judgekit.results.writer import ResultsWriter


@dataclass(frozen=True, kw_only=True)
class JobResult:
    report: Report
    page: Callable[[], Report] | None = None
    """Makes the fuller report that `--report` saves."""
    notices: Sequence[str] = ()
    """How the input was read, and where things went."""
    warnings: Sequence[str] = ()
    in_report: Sequence[str] = ()
    """Warnings that the printed report holds already, and that JSON would hide."""
    scored: int = 0
    failed: int = 0
    stopped: str | None = None
    objections: Sequence[str] | None = None
    """Why a gate does not pass: empty if it does, and None if there is no gate."""
    findings: Any = None
    """What the report was made from, for Python's result to give as attributes."""

    @property
    def incomplete(self) -> bool:
        """Whether the run stopped, or failed on most of its rows."""
        return bool(self.stopped) or self.failed > self.scored

    def full_report(self) -> Report:
        return self.page() if self.page else self.report


class CommandJob(Protocol):
    """Its constructor checks all of the input, so that a mistake costs nothing."""

    @property
    def inputs(self) -> Sequence[Path]:
        """The files that no output may replace."""

    def run(self, writer: ResultsWriter | None) -> JobResult:
        """Does the work. However it ends, every row that was graded has reached the writer.

        In a dry run, the report is the estimate.
        """


@dataclass(frozen=True)
class ReadyJob:
    """Work that reads no file and writes no rows."""

    work: Callable[[], JobResult]
    inputs: Sequence[Path] = ()

    def run(self, writer: ResultsWriter | None) -> JobResult:
        return self.work()


class Printable:
    """A result in Python, which prints as its report and can be saved as one."""

    def _report(self, *, page: bool = False) -> Report:
        raise NotImplementedError

    def to_dict(self) -> Json:
        """Everything, as the command's `--json` prints it."""
        data = deepcopy(self._report().data)
        for key in data.keys() & {"notices", "warnings"}:
            data[key] = list(map(with_keywords_for_flags, data[key]))
        return data

    def save(self, path: str | os.PathLike[str]) -> Path | None:
        """Write the report, in the format that the name ends in."""
        with in_python_terms():
            return for_python(self._report(page=True)).save(path)

    def __repr__(self) -> str:
        return for_python(self._report()).text()

    def _repr_html_(self) -> str:
        return for_python(self._report())._repr_html_()


def for_python(report: Report) -> Report:
    """The report with keywords in place of the flags that its advice names."""
    blocks = []
    for block in report.blocks:
        if isinstance(block, Note) and block.tone != "verbatim":
            block = replace(block, text=with_keywords_for_flags(block.text))
        elif isinstance(block, Tiles):
            tiles = [replace(t, detail=with_keywords_for_flags(t.detail)) for t in block.items]
            block = Tiles(tiles)
        blocks.append(block)
    return replace(report, blocks=blocks)
