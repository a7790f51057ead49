"""What a command's work looks like to the one function that finishes every command."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from judgekit.reports import Report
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

    @property
    def spoilt(self) -> bool:
        return bool(self.stopped) or self.failed > self.scored


class CommandJob(Protocol):
    """Its constructor checks all of the input, so that a mistake costs nothing."""

    @property
    def inputs(self) -> Sequence[Path]:
        """The files that no output may replace."""

    def run(self, writer: ResultsWriter | None) -> JobResult:
        """However the run ends, every row that was graded has reached the writer.

        In a dry run, the report is the estimate.
        """
