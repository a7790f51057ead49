"""Calibrating from files: joining them, running the judges that were named, and saving rows."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import ClassVar

import numpy as np

from judgekit.analysis.calibration.advice import advise
from judgekit.analysis.calibration.agreement import analyse
from judgekit.analysis.calibration.blinding import hidden_columns, refuse_labels_as_inputs
from judgekit.analysis.calibration.report import calibration_report
from judgekit.analysis.calibration.study import Study
from judgekit.core.errors import DataError, UsageError
from judgekit.core.options import CalibrationOptions, JudgeOptions, default_judge
from judgekit.core.types import Case, Cause, NoGrade, Usage, Verdict
from judgekit.datasets import Row, map_columns
from judgekit.execution import confirm_spending, run_sync
from judgekit.grading import Grading
from judgekit.grading.columns import CaseReader
from judgekit.grading.job import check_rows
from judgekit.grading.report import dry_run_report
from judgekit.grading.shown import RowViews
from judgekit.judges import adapted_rubric, aligned_rubric, is_llm, refuse_shared_key, with_own_code
from judgekit.models import Runtime
from judgekit.reports import Report, RowView, counted, describe_usage, dollars
from judgekit.results import (
    GradedRow,
    JobResult,
    Join,
    LabelledRows,
    Metric,
    ResultsFile,
    ResultsWriter,
    known_metric,
    metrics_of,
    results_beside,
    reviewed_sheet,
)
from judgekit.results.labels import (
    BY_RATER,
    OWN_FIELDS,
    PROBABILITY,
    Grades,
    LabelColumn,
    all_columns,
    find_judges,
    find_raters,
    is_store,
    map_by_flag,
    store_path,
)
from judgekit.rubrics import Rubric, Scale, load_rubric


@dataclass(frozen=True, kw_only=True)
class CalibrationRequest:
    files: Sequence[Path]
    humans: Sequence[str]
    columns: Sequence[str]
    """The recorded judges."""
    judging: JudgeOptions
    """Each of its judges is run now, on its own."""
    rubric: Rubric | None
    metric: str | None
    chosen: Mapping[str, str]
    by: Sequence[str]
    sheet: str | None
    limit: int | None
    labelled_only: bool
    options: CalibrationOptions
    open: Callable[..., ResultsFile] = ResultsFile.open


class CalibrationJob:
    """Reads and checks everything when it is made, so that a faulty file costs nothing."""

    USUAL_SLICES: ClassVar[tuple[str, ...]] = ("ability", "category", "subset", "system")

    def __init__(self, request: CalibrationRequest, runtime: Runtime) -> None:
        self._request, self._runtime, self._rubric = request, runtime, request.rubric
        self._files = files = _open(request)
        self.inputs = [file.path for file in files]
        first = files[0]
        self._metric = request.metric or next(
            filter(None, (f.labelled_metric for f in files)), None
        )
        raters, recorded = find_raters(files, request.humans), find_judges(files, request.columns)
        by_rater = first.table.format == BY_RATER
        if not request.columns and by_rater and all(each.source is not first for each in raters):
            recorded += all_columns(first)
        _refuse_overlap(raters, recorded)
        self._raters, self._recorded = raters, recorded
        by = request.by or list(filter(None, map(first.find, self.USUAL_SLICES)))[:1]
        self._join = Join(files, raters, recorded, metric=self._metric, by=by, limit=request.limit)
        self._given = self._join.labelled_rows()
        self._judging: dict[str, JudgeOptions] = {}
        self._gradings = self._choose_judges()
        if self._metric and not any(file.is_results for file in files):
            known = metrics_of((self._rubric, None)) if self._gradings else {}
            known_metric(self._metric, known, "these rows")
        self._rows = list(range(self._join.size))
        self._verdicts: dict[str, dict[int, Verdict]] = {name: {} for name in self._gradings}
        """Those of the judges run now, by row."""
        self._mark_quoted_rows()
        self._checked = study = self._study()
        if not study.labelled.any() and list(request.humans) != [""]:
            names = ", ".join(study.raters or request.humans)
            why = " ".join(study.warnings) or "Fill some in, and try again."
            raise DataError(f"No row has a label in {names}. {why}")
        if request.labelled_only:
            self._rows = np.flatnonzero(study.labelled[: len(self._rows)]).tolist()
        self._notices = [self._describe_columns(raters, recorded, by), *self._join.notices]
        if self._rubric and self._gradings:
            self._cases = self._case_reader(self._rubric)
            check_rows(self._cases, list(self._gradings.values()))
            self._notices += [self._cases.describe_columns()[0], *self._cases.notices()]

    def _case_reader(self, rubric: Rubric) -> CaseReader:
        """Of the rows that are graded."""
        first, wanted = self._files[0], set(self._rows)
        table = first.table
        only = replace(table, rows=lambda: (row for n, row in enumerate(table) if n in wanted))
        chosen = {f: c for f, c in first.chosen.items() if f not in OWN_FIELDS}
        hidden = hidden_columns(first, [*self._raters, *self._recorded])
        reader = CaseReader(only, [rubric], chosen, labels=hidden)
        refuse_labels_as_inputs(first, self._raters, reader.fields)
        return reader

    def run(self, writer: ResultsWriter | None) -> JobResult:
        run_sync(confirm_spending(self._runtime, self._rehearse))
        try:
            run_sync(self._grade())
        finally:  # Even after Ctrl-C, the grades so far are paid for.
            study = self._study() if self._gradings else self._checked
            if writer:
                self._write(writer, study)
        usage = self._usage()
        if self._runtime.dry_run:
            report = dry_run_report("the calibration", len(self._rows), usage, self._runtime)
            return JobResult(report=report, notices=self._notices)
        stopped = str(self._runtime.stopped) if self._runtime.stopped else None
        findings = analyse(study)
        advice, data = advise(study, findings), {"cost": usage.cost, "stopped": stopped}

        def report_for(*, page: bool) -> Report:
            found = calibration_report(study, findings, advice, page=page, views=self._views)
            return replace(found, data=found.data | data)

        cost = [f"Cost: {dollars(usage.cost)} ({describe_usage(usage)})."] * bool(usage.calls)
        asked = [study.judges[name] for name in self._gradings]
        return JobResult(
            report=report_for(page=False),
            page=lambda: report_for(page=True),
            notices=[*self._notices, *cost],
            warnings=list(self._warnings()),
            in_report=findings.warnings,
            scored=sum(int(judge.scored.sum()) for judge in asked),
            failed=sum(judge.failed for judge in asked),
            stopped=stopped,
        )

    def _usage(self) -> Usage:
        return Usage.total(v.usage for found in self._verdicts.values() for v in found.values())

    async def _rehearse(self) -> Usage:
        """The usage of a dry run, whose placeholders are then forgotten."""
        await self._grade()
        usage = self._usage() + await self._rehearse_the_rest()
        for found in self._verdicts.values():
            found.clear()
        return usage

    async def _rehearse_the_rest(self) -> Usage:
        return Usage()

    def _views(self, rows: Sequence[int]) -> dict[int, RowView]:
        file, wanted = self._files[0], set(rows)
        shown, read = RowViews(file), enumerate(file.rows(max(rows) + 1))
        return {index: shown.view(row) for index, row in read if index in wanted}

    def _study(self) -> Study:
        judges = dict(self._given.judges)
        for name, verdicts in self._verdicts.items():
            skipped = self._given.rows.size - len(self._rows)
            judges[name] = Grades(scale=self._gradings[name].rubric.scale, skipped=skipped)
            for row, verdict in verdicts.items():
                judges[name].add(row, verdict)
        scale = self._rubric.scale if self._rubric else None
        return self._encode(self._given._replace(judges=judges), scale)

    def _encode(self, given: LabelledRows, scale: Scale | None) -> Study:
        return Study.of(given, self._request.options, map_by_flag, scale)

    def _mark_quoted_rows(self) -> None:
        """A recorded judge's grades do not say which rows its rubric quotes, so look."""
        first, rubric = self._files[0], self._rubric
        if rubric is None or (rubric.original or rubric).builtin:
            return
        for index, row in enumerate(first.rows(self._join.size)):
            texts = first.texts(row.source)
            del texts["reference"]
            for grades in self._given.judges.values() if rubric.quotes(Case(**texts)) else ():  # type: ignore[arg-type]
                grades.in_prompt.add(index)

    async def _grade(self) -> None:
        for name, grading in self._gradings.items():
            metrics = metrics_of((grading.rubric, name))
            metric = known_metric(self._metric or grading.rubric.name, metrics, "the rubric")
            cases = (row.cases[0] for row in self._cases)
            await grading.stream(cases, len(self._rows), partial(self._keep, name, metrics, metric))

    def _keep(
        self, judge: str, metrics: Mapping[str, Metric], metric: str, _: Case, verdict: Verdict
    ) -> None:
        found = self._verdicts[judge]
        found[self._rows[len(found)]] = GradedRow.of(Row("", {}), metrics, [verdict]).verdicts[
            metric
        ]

    def _warnings(self) -> Iterator[str]:
        """Why the judges run now failed, and what they warned of."""
        for name, found in self._verdicts.items():
            asked = [verdict for verdict in found.values() if verdict.cause is not Cause.STOPPED]
            causes = Counter(verdict.error for verdict in asked if verdict.error)
            warned = Counter(text for verdict in asked for text in verdict.warnings)
            for text, count in [*causes.most_common(3), *warned.items()]:
                yield f"{name}: {text} ({counted(count, 'row')})"

    def _describe_columns(
        self, raters: Sequence[LabelColumn], judges: Sequence[LabelColumn], by: Sequence[str]
    ) -> str:
        first = self._files[0]
        roles = {"labels": [each.column for each in raters], "grades": [e.column for e in judges]}
        roles["grades"] += [f"{file.name}'s verdicts" for file in self._files if file.is_results]
        roles |= {"slices": [first.column_for(name, "--by") for name in by]}
        roles |= {
            name: [first.fields[name]]
            for name in ("id", "group", "probability")
            if name in first.fields
        }
        used = {
            *first.fields.values(),
            *(column for columns in roles.values() for column in columns),
        }
        left = [column for column in first.input_columns if column not in used]
        parts = [f"{', '.join(dict.fromkeys(c))} as {role}" for role, c in roles.items() if c]
        return f"Columns used: {'; '.join(parts)}. Not used: {', '.join(left) or 'none'}."

    def _choose_judges(self) -> dict[str, Grading]:
        request, first = self._request, self._files[0]
        shared, default = replace(request.judging, judge=None), default_judge() or "local"
        names: list[str] = list(dict.fromkeys(request.judging.judge or ()))
        # With several raters and no word about a judge, their own agreement is the question.
        wanted = request.rubric or shared.api_base or len(self._given.raters) < 2
        if shared.escalate and not names:
            names = ["local" if is_llm(default) else default]
        elif wanted and not names and not self._given.judges:
            if not first.has_answers:
                raise UsageError(
                    "Name the column of a judge's grades, as in --judge-column NAME. "
                    f"{first.name} has {', '.join(first.table.columns)}."
                )
            names = [default]
        if not names:
            return {}
        rubric = request.rubric or aligned_rubric(names)
        rubric = rubric or implied_rubric(first, first.metric(self._metric))
        self._rubric = adapted_rubric(rubric, names)
        loaded = dict(zip(names, with_own_code(replace(shared, judge=names)).judge, strict=True))
        models = [name for name in names if is_llm(loaded[name])]
        # Each judge is built alone, so none of them can see that another would get its key.
        refuse_shared_key([*models, shared.escalate], shared)
        offline = JudgeOptions() if models or is_llm(shared.escalate) else shared
        self._judging = options = {
            n: replace(shared if n in models else offline, judge=loaded[n], escalate=None)
            for n in names
        }
        if shared.escalate:
            # With no judge to escalate from, building one of these says so.
            for name in [name for name in names if name not in models] or names:
                options[f"{name}, escalating to {shared.escalate}"] = replace(shared, judge=name)
        gradings = {name: Grading.of(rubric, each, self._runtime) for name, each in options.items()}
        if any(each.rubric.every_column for each in gradings.values()):
            # The judges share their cases, and each must know to keep those columns from a prompt.
            self._rubric = replace(self._rubric, every_column=True)
            for name, each in gradings.items():
                gradings[name] = replace(each, rubric=replace(each.rubric, every_column=True))
        return gradings

    def _write(self, writer: ResultsWriter, study: Study) -> None:
        """Writes the joined rows, so that a later command need not grade or join them again.

        The first judge has the usual columns: one that was run now, or else the file's own.
        """
        file = self._files[0]
        # A judge that is a column of the input has no verdicts, and is in the rows already.
        with_verdicts = list(self._verdicts)
        for name, judge in study.judges.items():
            if judge.given.usage is not None and name not in with_verdicts:
                with_verdicts.append(name)
        first = next(iter(with_verdicts or study.judges), "")
        others = with_verdicts[1:]
        kept = file.input_columns
        raters = ["joined_raters" if "raters" in kept else "raters"] * (len(self._files) > 1)
        chances = study.rows.probabilities
        metric = file.metric(self._metric) or Metric("value")
        if self._rubric:
            made = metrics_of((self._rubric, None))
            metric = made.get(self._metric or "") or made[self._rubric.name]
        metric = replace(metric, judge=first or None)
        columns = [*kept, *raters, *[PROBABILITY] * (chances is not None)]
        writer.begin(dict.fromkeys(columns), file.fields, self._join.size)
        for index, row in enumerate(file.rows(self._join.size)):
            values = {
                column: row.source.values[column] for column in kept if column in row.source.values
            }
            labels = {n: cells[index] for n, cells in self._given.raters.items() if index in cells}
            values |= dict.fromkeys(raters, labels)
            values |= {} if chances is None else {PROBABILITY: float(chances[index])}
            own = row.verdicts.get(metric.name) if first not in self._verdicts else None
            verdict = own or self._verdict(study, first, index)
            row.source = replace(row.source, values=values)
            row.metrics = {metric.name: metric} | {
                n: m for n, m in row.metrics.items() if n != metric.name
            }
            row.verdicts = {name: row.verdicts.get(name, verdict) for name in row.metrics} | {
                metric.name: verdict
            }
            row.others = {name: self._verdict(study, name, index) for name in others}
            writer.add(row)

    def _verdict(self, study: Study, name: str, row: int) -> Verdict:
        if verdict := self._verdicts.get(name, {}).get(row):
            return verdict
        if not name:
            return Verdict(error="no judge was named")
        judge = study.judges[name]
        if row in judge.given.ungraded:
            return judge.given.ungraded[row]
        if judge.given.no_grade.get(row) is NoGrade.SYSTEM_FAILED:
            return Verdict(error="no answer", cause=Cause.UPSTREAM)
        value = float(judge.values[row])
        if np.isnan(value):
            return Verdict(error="no grade")
        return Verdict(
            value if study.coding.bounds else None,
            study.coding.names.get(value),
            judge.given.reasons.get(row),
            confidence=judge.given.confidences.get(row),
            usage=Usage(cost=None if judge.cost is None else judge.cost / 1000),
        )


def _open(request: CalibrationRequest) -> list[ResultsFile]:
    """The file of cases comes first. A sheet on its own brings the results it was made from."""

    def open_(path: Path) -> ResultsFile:
        # Among several files, --sheet is meant for the workbooks.
        meant = path.suffix.lower() in (".xlsx", ".xlsm") or list(request.files) == [path]
        sheet = request.sheet if meant else None
        return request.open(path, request.chosen, sheet, request.humans, request.columns)

    stores = [path for path in request.files if is_store(path)]
    paths = [path for path in request.files if path not in stores] or [results_beside(stores[0])]
    sources = [open_(path) for path in dict.fromkeys(paths)]
    for name in (*request.humans, *request.columns):
        known = any(s.find(name) or name in (str(s.path), s.path.name) for s in sources)
        if not known and os.path.isfile(name):  # noqa: PTH113 (Path raises on a long name)
            sources.append(open_(Path(name)))
    sources.sort(key=lambda source: (source.is_sheet, not source.is_results))
    if sources[0].is_sheet:
        sources.insert(0, open_(sources[0].results_path()))
    metric = request.metric or next(filter(None, (each.labelled_metric for each in sources)), None)
    for store in [*stores] or [store_path(sources[0].path)]:
        sources += filter(None, [reviewed_sheet(sources[0], metric, request.humans, store)])
    known_fields = [*OWN_FIELDS, *(request.rubric.columns if request.rubric else ())]
    for field, column in request.chosen.items():
        holder = next((s for s in sources if s.find(column)), sources[0])
        map_columns(holder.table, [f for f in known_fields if f == field], {field: column})
    return sources


def implied_rubric(file: ResultsFile, metric: Metric | None) -> Rubric:
    if metric and metric.rubric and not metric.builtin:
        raise UsageError(
            f"{file.name} was graded with your own rubric, {metric.rubric}. To run another judge, "
            "give it again with --rubric or --criteria."
        )
    usual = "pairwise" if "answer_a" in file.fields else "semantic"
    return load_rubric(metric.rubric if metric else None, default=usual)


def _refuse_overlap(raters: Sequence[LabelColumn], judges: Sequence[LabelColumn]) -> None:
    judged = {(pick.source, pick.column, pick.key) for pick in judges}
    if raters and all((pick.source, pick.column, pick.key) in judged for pick in raters):
        raise UsageError(f"{raters[0].name} is named as both the rater and the judge. Pick two.")
