"""Grading a file from end to end, holding only the rows in flight."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from judgekit.datasets import read_table
from judgekit.datasets.output import partial_name
from judgekit.errors import DataError, RunStopped
from judgekit.reports import Report
from judgekit.runs import run_sync
from judgekit.scoring.casefiles import CaseFile, CaseRow, group_name
from judgekit.scoring.grading import Grading
from judgekit.scoring.report import grading_report
from judgekit.scoring.resultfiles import ResultWriter
from judgekit.scoring.summary import Summary
from judgekit.scoring.tally import Tally
from judgekit.types import Case, Verdict

PAGE_ROWS = 50_000
"""A page with more rows than this would be too heavy for a browser."""


class FileGrading:
    """Checks every row when it is made, so that a faulty file costs nothing."""

    def __init__(
        self, grading: Grading, cases: CaseFile, *, by: Sequence[str] = (), keep_rows: bool = False
    ) -> None:
        self._grading, self._cases = grading, cases
        self._by = [cases.table.column(name, "--by") for name in by]
        self._rows_to_keep = PAGE_ROWS if keep_rows else 0
        self.total = cases.check(grading)
        self.saved = False
        self.unsaved: RunStopped | None = None
        """Set if the results file could not be written."""
        self.partial: Path | None = None
        """Where the finished rows went, if the run ended early and left the results file alone."""
        self._kept: list[tuple[Case, Verdict]] = []

    def run(self, out: Path | None = None) -> Summary:
        grading, cases = self._grading, self._cases
        tally, in_flight = Tally(grading), dict[int, CaseRow]()
        writer = out and ResultWriter(
            out, cases.table.columns, grading.rubric, grading.name, cases.fields
        )

        def feed() -> Iterator[Case]:
            for item in cases:
                in_flight[id(item.case)] = item
                yield item.case

        def deliver(case: Case, verdict: Verdict) -> None:
            row, _, group = in_flight.pop(id(case))
            slices = {name: group_name(row.values.get(name)) or "(blank)" for name in self._by}
            tally.add(case, verdict, group, slices)
            if writer:
                writer.add(row.values, verdict, group)
            if len(self._kept) < self._rows_to_keep:
                self._kept.append((case, verdict))

        try:
            run_sync(grading.stream(feed(), self.total, deliver))
        except BaseException:
            if out and writer:
                self._set_aside(writer, out, finished=writer.count)
            raise
        summary = tally.summary()
        if out and writer and summary.stopped and summary.mean.n < _grades_in(out):
            self._set_aside(writer, out, finished=summary.mean.n)
        elif writer:
            self._finish(writer)
            self.saved = self.unsaved is None
        return summary

    def _set_aside(self, writer: ResultWriter, out: Path, *, finished: int) -> None:
        """An earlier results file may be worth more than this part of one, so it is left whole."""
        if not finished:
            writer.discard()
            return
        self.partial = partial_name(out)
        self._finish(writer, self.partial)

    def page(self, summary: Summary) -> Report:
        return grading_report(summary, self._kept)

    def _finish(self, writer: ResultWriter, path: Path | None = None) -> None:
        try:
            writer.finish(path)
        except RunStopped as error:
            self.unsaved = error


def _grades_in(path: Path) -> int:
    """How many grades would be lost by replacing a file. One that cannot be read counts as 1."""
    try:
        return sum(row.values.get("value") not in (None, "") for row in read_table(path))
    except DataError:
        return int(path.is_file())
