"""Summarising grades that are in a file already, as `score` did or would have."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from judgekit.core.types import Cause, NoGrade, Usage, Verdict
from judgekit.grading.page_rows import PageRows
from judgekit.grading.report import ShownRow, grading_report
from judgekit.grading.shown import RowViews
from judgekit.grading.summary import RunSummary, summarise
from judgekit.grading.tally import Tally
from judgekit.reports import NO_GRADE_WORDS, Report
from judgekit.results import (
    GradedRow,
    JobResult,
    ResultsFile,
    ResultsWriter,
    grade_columns,
    load_table,
    name_in,
)

_CAUSES = {NoGrade.SYSTEM_FAILED: Cause.UPSTREAM, NoGrade.NOT_APPLICABLE: Cause.NO_CLAIM}


class SummaryJob:
    """`columns` names the recorded grades, if the file's own verdicts are not meant."""

    def __init__(
        self,
        file: ResultsFile,
        columns: Sequence[str],
        by: Sequence[str],
        mapping: Mapping[Any, object],
        limit: int | None,
    ) -> None:
        self._file, self.inputs = file, [file.path]
        self._recorded = grade_columns(file, columns)
        self._table = load_table(
            [file], self._recorded, by=by, mapping=mapping, limit=limit, brief=True
        )
        self._table.slice_by_system()
        self._views = RowViews(file)

    def run(self, writer: ResultsWriter | None) -> JobResult:
        table, summary = self._table, self._summarise()
        notices = table.notices()
        warnings = [*table.warnings, *summary.warnings]
        data = {"notices": notices[1:], "warnings": warnings}

        def page() -> Report:
            shown = PageRows({name: grades.metric for name, grades in table.grades.items()})
            for index, row in enumerate(self._file.rows(table.size)):
                verdicts = self._verdicts(index, row)
                shown.add(verdicts, partial(self._shown, row, verdicts))
            notes = [*notices, *table.warnings]
            return grading_report(summary, shown.worst_first(), notices=notes, data=data, page=True)

        return JobResult(
            report=grading_report(summary, warnings=False, data=data),
            page=page,
            notices=notices,
            warnings=warnings,
            scored=sum(each.mean.n for each in summary.rubrics),
            failed=sum(each.failed for each in summary.rubrics),
            findings=summary,
        )

    def _summarise(self) -> RunSummary:
        table = self._table
        tallies: dict[str, Tally] = defaultdict(Tally)
        is_pairwise = "answer_a" in self._file.fields
        for index, row in enumerate(self._file.rows(table.size)):
            for name, verdict in self._verdicts(index, row).items():
                tallies[name].add(index, verdict)
                if is_pairwise:
                    tallies[name].add_pair(self._views.case(row))
        rubrics = {}
        for grades in table.grades.values():
            if rubric := self._file.builtin_rubric(grades.metric):
                rubrics[rubric.name] = rubric
        paid = (tallies[name].usage for name, g in table.grades.items() if g.metric.is_rubric)
        return summarise(table, tallies, rubrics, Usage.total(paid))

    def _verdicts(self, index: int, row: GradedRow) -> dict[str, Verdict]:
        """The row's verdict on each metric. A recorded grade stands for one."""
        verdicts = {}
        for name in self._table.grades:
            column = self._table.column(name)
            if not self._recorded and name in row.verdicts:
                verdicts[name] = row.verdicts[name]
            elif why := column.no_grade(index):
                verdicts[name] = Verdict(
                    error=row.source.error or NO_GRADE_WORDS[why], cause=_CAUSES.get(why)
                )
            else:
                verdicts[name] = Verdict(float(column.values[index]))
        return verdicts

    def _shown(self, row: GradedRow, verdicts: Mapping[str, Verdict], whole: bool) -> ShownRow:
        slices = {column: name_in(row.source.get(column)) or "" for column in self._table.slices}
        case = self._views.case(row) if whole else None
        texts = self._file.texts(row.source)
        return ShownRow(row.id, texts, verdicts, slices, case)
