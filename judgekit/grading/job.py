"""Grading a table from end to end, holding only the rows in flight."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle

from judgekit.core.errors import DataError, RubricError, UsageError
from judgekit.core.options import JudgeOptions
from judgekit.core.types import Case, FailedCase, Usage, Verdict
from judgekit.datasets import Dataset
from judgekit.execution import ASK_ABOVE, may_need_consent, require_consent, run_sync
from judgekit.grading.columns import CaseReader, CaseRow
from judgekit.grading.conversations import NO_ASSISTANT
from judgekit.grading.page_rows import PageRows
from judgekit.grading.report import ShownRow, dry_run_report, grading_report
from judgekit.grading.runner import Cases, Grading, grade_rows, usage_of
from judgekit.grading.summary import RunSummary, summarise
from judgekit.grading.tally import Tally
from judgekit.judges import aligned_rubric, is_function, recorded_grades, with_own_code
from judgekit.results import (
    GradedRow,
    GradeTable,
    JobResult,
    ResultsFile,
    ResultsWriter,
    metrics_of,
    name_in,
)
from judgekit.results.rows import Grader, graded_alike, how_graders_differ
from judgekit.rubrics import Criteria, Rubric, RubricChoice, load_rubrics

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
    if judging.match and all(each.rule != "tool-calls" for each in rubrics):
        raise UsageError("--match is for the rubric tool-calls. Add --rubric tool-calls.")
    judges = with_own_code(judging).judge
    if not (named or criteria) and all(
        map(is_function, judges if isinstance(judges, list) else [judges])
    ):
        # A function reads no prompt, and may have no use for a reference.
        return [replace(rubrics[0], requires=("prediction",))]
    return rubrics


def refuse_other_grades(table: Dataset, judging: JudgeOptions) -> None:
    """What was learnt of one judge's grades says nothing of another judge's or rubric's."""
    for wanted in recorded_grades(judging.judge):
        file = ResultsFile(table, {})
        if not file.is_results:  # Nothing says whose grades they are.
            return
        name, metric = next(iter(file.metrics.items()))
        old = {Grader(wanted.judge, wanted.fingerprint)}
        new = {Grader(metric.judge or "", next(file.rows()).verdict.judge)}
        if name != wanted.metric:
            found = f"the first metric of {table.name} is {name}"
        elif not graded_alike(old, new):
            found = f"in {table.name} the judge has changed {how_graders_differ(old, new)}"
        else:
            continue
        raise DataError(
            f"The judge was aligned on the grades of {wanted.judge} for {wanted.metric}, and "
            f"{found}. Grade the rows in that way first, or align again."
        )


class ScoringJob:
    """Checks every row when it is made, so that a faulty table costs nothing.

    Rows stream through it. It keeps them all with `keep_rows`, and enough for a page with
    `keep_page`. `from_arguments` says that the table was made from a function's lists.
    """

    app_columns: Sequence[str] = ()
    """Those that an app was given or has filled, which are used although no rubric reads them."""

    def __init__(
        self,
        gradings: Sequence[Grading],
        table: Dataset,
        chosen: Mapping[str, str],
        *,
        by: Sequence[str] = (),
        limit: int | None = None,
        from_arguments: bool = False,
        keep_rows: bool = False,
        keep_page: bool = False,
    ) -> None:
        self._gradings, self.runtime = gradings, gradings[0].runtime
        self.from_arguments = from_arguments
        self._keep_rows, self._keep_page = keep_rows, keep_page
        self._slices, self._limit = by, limit
        self.metrics = metrics_of(*((each.rubric, each.name) for each in gradings))
        self.inputs = [table.path] if table.path else []
        self.rows: list[GradedRow] = []
        self.cases: list[Cases] = []
        self._shown = PageRows(self.metrics)
        self.read(table, chosen)

    def read(self, table: Dataset, chosen: Mapping[str, str]) -> None:
        """Checks a table, and makes it the one to grade."""
        rubrics = [each.rubric for each in self._gradings]
        self.reader = reader = CaseReader(
            table, rubrics, chosen, self._limit, every_field=self.from_arguments
        )
        self._by = [reader.column_for(name, "--by") for name in self._slices]
        # Rows that were given as arguments are all kept anyway, so their cases are made once.
        self._made: list[CaseRow] | None = [] if self.from_arguments else None
        self._longest: list[tuple[int, Cases]] = []
        self.total = check_rows(reader, self._gradings, self._look_at)
        self.file = reader.as_file()
        if self.from_arguments:  # To give no groups is not to turn grouping off.
            self.file.independent = False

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
        self, writer: ResultsWriter | None, *, estimate_first: bool = False
    ) -> RunSummary:
        """`estimate_first` is for rows that judgekit made, whose number may be a surprise."""
        runtime, table = self.runtime, GradeTable(self.file, self._by, brief=True)
        if writer:
            writer.begin(self.reader.table.columns, self.file.fields_to_record, self.total)
        is_wanted = estimate_first and not runtime.dry_run
        if is_wanted or (may_need_consent(runtime) and not await self._is_surely_cheap()):
            await require_consent(runtime, await self.estimate())
        tallies = {name: Tally() for name in self.metrics}
        in_flight: dict[int, CaseRow] = {}
        is_pairwise = self._gradings[0].rubric.pairwise

        def feed() -> Iterator[Cases]:
            for row in self._made or self.reader:
                in_flight[id(row.cases)] = row
                yield row.cases

        def deliver(cases: Cases, verdicts: Sequence[Verdict]) -> None:
            source, _, group = in_flight.pop(id(cases))
            row = GradedRow.of(source, self.metrics, verdicts, group)
            if writer:
                writer.add(row)
            for name, tally in tallies.items():
                tally.add(table.size, row.verdicts[name])
                if is_pairwise:
                    tally.add_pair(cases[0])
            table.add(row)
            self._keep(row, cases)

        await grade_rows(self._gradings, feed(), self.total, deliver)
        table.slice_by_system()
        rubrics = {each.rubric.name: each.rubric for each in self._gradings}
        usage = runtime.total_usage(Usage.total(tallies[name].usage for name in rubrics))
        stopped = str(runtime.stopped) if runtime.stopped else None
        return summarise(table, tallies, rubrics, usage, stopped)

    def _keep(self, row: GradedRow, cases: Cases) -> None:
        if self._keep_rows:
            self.rows.append(row)
            self.cases.append(cases)
        if self._keep_page:
            slices = [*self._by, *filter(None, [self.reader.fields.get("system")])]
            self._shown.add(row.verdicts, partial(shown_row, row, cases, slices))

    def run(self, writer: ResultsWriter | None) -> JobResult:
        return self.result_of(run_sync(self.grade(writer)))

    def notices_on_rows(self, run: RunSummary) -> list[str]:
        return [*self.reader.notices(), *run.table.notices_on_rows()]

    def result_of(self, run: RunSummary) -> JobResult:
        line, columns = self.reader.describe_columns(
            list(run.table.slices), run.table.group_columns, self.app_columns
        )
        on_rows = self.notices_on_rows(run)
        notices, data = [line, *on_rows], {"columns": columns, "notices": on_rows}
        report = grading_report(run, warnings=False, data=data)
        if self.runtime.dry_run:
            notes = []
            if run.first.escalated:
                notes.append("This is the most that it can cost, if every row is escalated.")
            report = dry_run_report(report.title, self.total, run.usage, self.runtime, notes)
        return JobResult(
            report=report,
            page=lambda: grading_report(
                run, self._shown.worst_first(), notices=notices, data=data, page=True
            ),
            notices=notices,
            warnings=run.warnings,
            scored=sum(each.mean.n for each in run.rubrics),
            failed=sum(each.failed for each in run.rubrics),
            stopped=run.first.stopped,
            findings=run,
        )


def _size(case: Case) -> int:
    """Roughly, the characters that a judge is shown."""
    texts = [case.question, case.prediction, case.answer_a, case.answer_b, case.context]
    texts += [*case.references, *case.passages, *(each.transcript for each in case.history)]
    if case.turns or case.extra or case.checklist or case.focus_points:
        texts.append(str((case.turns, case.extra, case.checklist, case.focus_points)))
    return sum(len(text) for text in texts if text) + _PICTURE_SIZE * len(case.all_images)


def shown_row(row: GradedRow, cases: Cases, by: Iterable[str] = (), whole: bool = True) -> ShownRow:
    """Each rubric's case holds only the fields that it uses, so they are put together."""
    case = next((each for each in cases if each.prediction is not None), cases[0])
    for other in cases:
        lacking = {n: getattr(other, n) for n in _SHARED_FIELDS if not getattr(case, n)}
        case = replace(case, **lacking, extra={**other.extra, **case.extra})
    slices = {column: name_in(row.source.get(column)) or "" for column in by}
    texts = case.texts()
    if case.prediction is None and case.history and not case.answer_a:  # An agent's whole run.
        texts["question"] = next((m.text for m in case.history if m.role == "user"), "")
        texts["prediction"] = next(
            (m.text for m in case.history[::-1] if m.role == "assistant"), ""
        )
    return ShownRow(row.id, texts, row.verdicts, slices, case if whole else None)


def check_rows(
    reader: CaseReader,
    gradings: Sequence[Grading],
    look_at: Callable[[CaseRow], None] = lambda _: None,
) -> int:
    """Reads every row as it will be graded, and returns their number."""
    total, only_prompts = 0, True
    for row in reader.rows(checked=True):
        look_at(row)
        for grading, case in zip(gradings, cycle(row.cases), strict=False):
            grading.check(case, row.source.where)
        first = row.cases[0]
        only_prompts &= isinstance(first, FailedCase) and first.error == NO_ASSISTANT
        total += 1
    if not total:
        raise DataError(f"{reader.table.name} has no rows.")
    if only_prompts:
        raise DataError(
            f"The messages of {reader.table.name} hold no answer from the assistant. Add each "
            "answer as the last message, or name their column with --column prediction=NAME."
        )
    return total
