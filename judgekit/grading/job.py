"""Grading a table from end to end, holding only the rows in flight."""

from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import cycle

import numpy as np

from judgekit.core.errors import DataError, RubricError
from judgekit.core.options import JudgeOptions
from judgekit.core.types import Case, FailedCase, Usage, Verdict
from judgekit.datasets import Dataset
from judgekit.execution import ASK_ABOVE, may_need_consent, require_consent, run_sync
from judgekit.grading.columns import CaseReader, CaseRow
from judgekit.grading.conversations import NO_ASSISTANT
from judgekit.grading.report import ShownRow, dry_run_report, grading_report
from judgekit.grading.runner import Cases, Grading, grade_rows, usage_of
from judgekit.grading.summary import RunSummary, Tally
from judgekit.judges import aligned_rubric, is_function, with_own_code
from judgekit.results import (
    GradedRow,
    JobResult,
    RecurringQuestions,
    ResultsWriter,
    SliceNames,
    metrics_of,
    name_in,
)
from judgekit.rubrics import Criteria, Rubric, RubricChoice, load_rubrics

PAGE_ROWS = 50_000
"""A page with more rows than this would be too heavy for a browser."""
_WHOLE_ROWS = 5000
_ROWS_TO_BOUND_COST = 4
_PICTURE_SIZE = 6000
_SHARED_FIELDS = ("references", "passages", "checklist", "focus_points", "context", "ability")


def require_kind(rubric: Rubric, *, pairwise: bool) -> Rubric:
    if rubric.pairwise != pairwise:
        does, verb = ("grades one answer", "score") if pairwise else ("compares two", "compare")
        raise RubricError(f"The rubric {rubric.name!r} {does}. Use it with {verb}.")
    return rubric


def rubrics_to_score(
    named: RubricChoice | Sequence[RubricChoice] | None,
    criteria: Criteria | None,
    judging: JudgeOptions,
) -> list[Rubric]:
    if not (named or criteria) and (own := aligned_rubric(judging.judge)):
        return [require_kind(own, pairwise=False)]
    rubrics = [require_kind(each, pairwise=False) for each in load_rubrics(named, criteria)]
    judges = with_own_code(judging).judge
    if not (named or criteria) and all(
        map(is_function, judges if isinstance(judges, list) else [judges])
    ):
        # A function reads no prompt, and may have no use for a reference.
        return [replace(rubrics[0], requires=("prediction",))]
    return rubrics


class ScoringJob:
    """Checks every row when it is made, so that a faulty table costs nothing."""

    def __init__(
        self,
        gradings: Sequence[Grading],
        table: Dataset,
        chosen: Mapping[str, str],
        *,
        by: Sequence[str] = (),
        limit: int | None = None,
        every_field: bool = False,
        keep_page: bool = False,
    ) -> None:
        self._gradings, self._keep_page, self.runtime = gradings, keep_page, gradings[0].runtime
        self.reader = reader = CaseReader(
            table, [each.rubric for each in gradings], chosen, limit, every_field=every_field
        )
        self.metrics = metrics_of(*((each.rubric, each.name) for each in gradings))
        self._by = {name: SliceNames(name) for name in (reader.column_for(n, "--by") for n in by)}
        self.inputs = [table.path] if table.path else []
        # Rows that were given as arguments are all kept anyway, so their cases are made once.
        self._made: list[CaseRow] | None = [] if every_field else None
        systems = reader.fields.get("system")
        unasked = {systems: SliceNames(systems)} if systems and systems not in self._by else {}
        self._longest: list[tuple[int, Cases]] = []
        self.total, self.notices = check_rows(reader, gradings, self._by | unasked, self._look_at)
        # One mean over several systems describes none of them.
        self._by |= {column: names for column, names in unasked.items() if len(names) > 1}

    def _look_at(self, row: CaseRow) -> None:
        if self._made is not None:
            self._made.append(row)
        if self.runtime.specs:
            size = sum(map(_size, row.cases))
            if len(self._longest) < _ROWS_TO_BOUND_COST:
                self._longest.append((size, row.cases))
            elif size > self._longest[-1][0]:
                self._longest[-1] = (size, row.cases)
            else:
                return
            self._longest.sort(key=lambda each: -each[0])

    async def estimate(self) -> Usage:
        """What the run should cost, from a dry run of every row."""
        rows = (row.cases for row in self._made or self.reader)
        with self.runtime.as_dry_run():
            return (await usage_of(self._gradings, rows, self.total))[0]

    async def _is_surely_cheap(self) -> bool:
        """Whether it is, even if every row cost as much as the longest. That saves a dry run."""
        rows = [cases for _, cases in self._longest]
        with self.runtime.as_dry_run():
            _, dearest = await usage_of(self._gradings, rows, len(rows))
        return 0 < (dearest.known_cost + dearest.saved) * self.total <= ASK_ABOVE

    async def grade(
        self, deliver: Callable[[GradedRow, Cases], None], *, estimate_first: bool = False
    ) -> RunSummary:
        """`estimate_first` is for rows that judgekit made, whose number may be a surprise."""
        runtime = self.runtime
        is_wanted = estimate_first and not runtime.dry_run
        if is_wanted or (may_need_consent(runtime) and not await self._is_surely_cheap()):
            await require_consent(runtime, await self.estimate())
        tally, in_flight = Tally(self._gradings, self.metrics), dict[int, CaseRow]()

        def feed() -> Iterator[Cases]:
            for row in self._made or self.reader:
                in_flight[id(row.cases)] = row
                yield row.cases

        def graded(cases: Cases, verdicts: Sequence[Verdict]) -> None:
            source, _, group = in_flight.pop(id(cases))
            row = GradedRow.of(source, self.metrics, verdicts, group)
            tally.add(row, cases, {c: name(source.get(c)) for c, name in self._by.items()})
            deliver(row, cases)

        await grade_rows(self._gradings, feed(), self.total, graded)
        summary = tally.summary()
        if self.reader.table.repeats_answers and self.reader.fields.get("system") in self._by:
            return summary.without_means("each system has its own")
        return summary

    def run(self, writer: ResultsWriter | None) -> JobResult:
        kept: list[ShownRow] = []
        slices = [*self._by, *filter(None, [self.reader.fields.get("system")])]

        def deliver(row: GradedRow, cases: Cases) -> None:
            if writer:
                writer.add(row)
            if self._keep_page and len(kept) < PAGE_ROWS:
                kept.append(shown_row(row, cases, slices, whole=len(kept) < _WHOLE_ROWS))

        if writer:
            writer.begin(self.reader.table.columns, self.reader.fields, self.total)
        run, runtime = run_sync(self.grade(deliver)), self.runtime
        line, columns = self.reader.describe_columns(list(self._by))
        notices, data = [line, *self.notices], {"columns": columns, "notices": self.notices}
        report = grading_report(run, warnings=False, data=data)
        if runtime.dry_run:
            report = dry_run_report(report.title, self.total, run.usage, runtime)
        return JobResult(
            report=report,
            page=lambda: grading_report(run, kept, notices=notices, data=data),
            notices=notices,
            warnings=run.warnings,
            scored=sum(each.mean.n for each in run.rubrics),
            failed=sum(each.failed for each in run.rubrics),
            stopped=run.first.stopped,
        )


def _size(case: Case) -> int:
    """Roughly, the characters that a judge is shown."""
    texts = [case.question, case.prediction, case.answer_a, case.answer_b, case.context]
    texts += [*case.references, *case.passages, *(each.transcript for each in case.history)]
    if case.turns or case.extra or case.checklist or case.focus_points:
        texts.append(str((case.turns, case.extra, case.checklist, case.focus_points)))
    return sum(len(text) for text in texts if text) + _PICTURE_SIZE * len(case.all_images)


def shown_row(
    row: GradedRow, cases: Cases, by: Iterable[str] = (), *, whole: bool = True
) -> ShownRow:
    """Each rubric's case holds only the fields that it uses, so they are put together."""
    case = next((each for each in cases if each.prediction is not None), cases[0])
    for other in cases:
        lacking = {n: getattr(other, n) for n in _SHARED_FIELDS if not getattr(case, n)}
        case = replace(case, **lacking, extra={**other.extra, **case.extra})
    slices = {column: name_in(row.source.get(column)) or "" for column in by}
    return ShownRow(row.id, case.texts(), row.verdicts, slices, case if whole else None)


def check_rows(
    reader: CaseReader,
    gradings: Sequence[Grading],
    by: Mapping[str, SliceNames] = {},
    look_at: Callable[[CaseRow], None] = lambda _: None,
) -> tuple[int, list[str]]:
    """Read every row as it will be graded. Returns their number, and what the user should know."""
    ids, fields = array("q"), reader.fields
    questions = RecurringQuestions(fields.get("question", ""))
    only_prompts = True
    for row in reader.rows(checked=True):
        source, cases, group = row
        look_at(row)
        for grading, case in zip(gradings, cycle(cases), strict=False):
            grading.check(case, source.where)
        ids.append(hash(cases[0].id))
        only_prompts &= isinstance(cases[0], FailedCase) and cases[0].error == NO_ASSISTANT
        questions.add(source.get(fields.get("question", "")), group)
        for column, name in by.items():
            name(source.get(column))
    if not ids:
        raise DataError(f"{reader.table.name} has no rows.")
    if only_prompts:
        raise DataError(
            f"The messages of {reader.table.name} hold no answer from the assistant. Add each "
            "answer as the last message, or name their column with --column prediction=NAME."
        )
    notices = [*reader.notices(), *questions.notices()]
    notices += [text for names in by.values() for text in names.notices()]
    if repeats := len(ids) - len(np.unique(ids)):
        notices.append(
            f"{reader.table.name} repeats an id {repeats:,} times, so its results cannot be joined "
            f"by id. If the column names groups, say --column group={fields.get('id')}; the rows "
            "are then numbered."
        )
    return len(ids), notices
