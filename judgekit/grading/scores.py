"""What `score`, `compare` and `evaluate` return."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from judgekit.core.keywords import in_python_terms, with_keywords_for_flags
from judgekit.core.types import CASE_FIELDS, Figure, Interval, Json, Usage, Verdict, to_json
from judgekit.datasets import Row, data_frame
from judgekit.grading.cases import values_of
from judgekit.grading.job import shown_row
from judgekit.grading.page_rows import PageRows
from judgekit.grading.report import grading_report
from judgekit.grading.runner import Cases
from judgekit.grading.summary import PositionFigures, RunSummary
from judgekit.reports import Report
from judgekit.results import (
    ROW_SUFFIXES,
    GradedRow,
    Printable,
    ResultsWriter,
    as_records,
    for_python,
    write_results,
)
from judgekit.results.groups import group_names
from judgekit.results.rows import DETAILS
from judgekit.rubrics import Rubric, Scale
from judgekit.stats.trials import Trials

if TYPE_CHECKING:
    import pandas

_ROWS_PRINTED = 10


@dataclass(frozen=True)
class FinishedRun:
    summary: RunSummary
    rows: Sequence[GradedRow]
    cases: Sequence[Cases]
    from_arguments: bool
    """Whether the rows came as arguments, which may be any objects, and not as a table."""
    notices: Sequence[str]
    index: Any = None
    """That of the data frame or the series that was graded."""
    data: Mapping[str, Any] = field(default_factory=dict)
    """How the rows were read, for the JSON."""

    def only(self, metric: str) -> "FinishedRun":
        """With one metric alone, or one rubric with its criteria."""
        chosen = self.summary.metrics[metric]
        place = [each.metric.name for each in self.summary.rubrics].index(
            chosen.metric.rubric or ""
        )
        names = [
            name
            for name, each in self.summary.metrics.items()
            if name == metric or each.metric.rubric == metric
        ]
        metrics = {name: self.summary.metrics[name] for name in names}
        kinds = {name: each.metric for name, each in metrics.items()}
        return replace(
            self,
            summary=replace(
                self.summary, metrics=metrics, unscored=chosen.unscored, usage=chosen.usage
            ),
            rows=[
                replace(row, metrics=kinds, verdicts={name: row.verdicts[name] for name in names})
                for row in self.rows
            ],
            cases=[(cases[place],) for cases in self.cases],
        )


class Results(Printable):
    """What all of them share."""

    def __init__(self, run: FinishedRun) -> None:
        self._run, self._summary = run, run.summary.first

    @property
    def n(self) -> int:
        return self._summary.n

    @property
    def scored(self) -> int:
        return self.n - sum(self._run.summary.unscored)

    @property
    def failed(self) -> int:
        """Rows on which the judge or the tested system failed."""
        return self._run.summary.unscored.failed

    @property
    def judge_failed(self) -> int:
        return self._run.summary.unscored.judge_failed

    @property
    def system_failed(self) -> int:
        """Rows for which the tested system gave no answer."""
        return self._run.summary.unscored.system_failed

    @property
    def not_applicable(self) -> int:
        """Rows in which the rubric finds nothing to grade, such as an answer with no claim."""
        return self._run.summary.unscored.not_applicable

    @property
    def cost(self) -> float | None:
        """Dollars spent by this call, so 0 from the cache. None if the price is unknown."""
        return self.usage.cost

    @property
    def measures(self) -> Mapping[str, Figure]:
        """With `model`, the app's `latency` in seconds, and its `cost` in dollars if known."""
        return self._run.summary.measures

    @property
    def usage(self) -> Usage:
        return self._run.summary.usage

    @property
    def stopped(self) -> str | None:
        """Why the run ended early, if it did."""
        stopped = self._summary.stopped
        return stopped and with_keywords_for_flags(stopped)

    @property
    def warnings(self) -> list[str]:
        return list(map(with_keywords_for_flags, self._run.summary.warnings))

    def to_pandas(self) -> "pandas.DataFrame":
        """One row for each case, with its inputs and its verdicts, under the input's own index."""
        frame = data_frame(self._records())
        return frame if self._run.index is None else frame.set_axis(self._run.index)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the rows if the name ends in .jsonl, .csv, .tsv or .xlsx, and else the report."""
        with in_python_terms():
            if Path(path).suffix.lower() not in ROW_SUFFIXES:
                return for_python(self._report(page=True)).save(path)
            return write_results(Path(path), self._graded_rows(), self._fields)

    @property
    def _fields(self) -> Mapping[str, str]:
        table = self._run.summary.table
        fields = table.file.fields_to_record
        # Lists with no questions have only their order to go by, so their numbers serve as ids.
        if self._run.from_arguments and (table.file.has_ids or "input" not in table.keys):
            del fields["id"]
        return fields

    def _graded_rows(self) -> Sequence[GradedRow]:
        run = self._run
        if not run.from_arguments:
            return run.rows
        return [
            replace(row, source=Row(row.source.where, _described(row) | values_of(cases[0])))
            for row, cases in zip(run.rows, run.cases, strict=True)
        ]

    def _records(self) -> Iterator[Json]:
        """With all that a results file holds, so that the other functions read a frame as one."""
        raise NotImplementedError

    def _report(self, *, page: bool = False) -> Report:
        run = self._run
        pairs, by = zip(run.rows, run.cases, strict=False), self._summary.by
        if page:
            kept = PageRows({name: each.metric for name, each in run.summary.metrics.items()})
            for row, cases in pairs:
                kept.add(row.verdicts, partial(shown_row, row, cases, by))
            shown = kept.worst_first()
        else:
            shown = [shown_row(row, cases, by) for row, cases in islice(pairs, _ROWS_PRINTED)]
        data = dict(run.data)
        return grading_report(run.summary, shown, notices=run.notices, data=data, page=page)


def records_of(results: Results) -> list[Json]:
    """The rows that `save` would write."""
    return as_records(results._graded_rows(), results._fields)


def given_ids(results: Results) -> list[str]:
    """The rows' ids; empty if they have only the numbers that judgekit gave them."""
    run = results._run
    return [row.id for row in run.rows] if run.summary.table.file.has_ids else []


def write_to(writer: ResultsWriter, results: Results) -> None:
    """Gives the writer the rows that `save` would write."""
    writer.add_all(results._graded_rows(), results._fields)


def _described(row: GradedRow) -> Json:
    """The arguments that no judge saw, such as the group, the system and the slices."""
    given = row.source.values
    described = {name: given[name] for name in given if name not in (*CASE_FIELDS, "id")}
    if "group" in described:
        described["group"] = row.group
    return described


class _Verdicts(Results, Sequence[Verdict]):
    def __init__(self, run: FinishedRun) -> None:
        super().__init__(run)
        self.cases = tuple(cases[0] for cases in run.cases)
        self.groups = tuple(group_names(run.summary.table.groups, (row.group for row in run.rows)))
        """Each row's group; None for one that stands alone."""
        self._verdicts = tuple(row.verdict for row in run.rows)

    @overload
    def __getitem__(self, index: int) -> Verdict: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Verdict]: ...
    def __getitem__(self, index: int | slice) -> Verdict | Sequence[Verdict]:
        return self._verdicts[index]

    def __len__(self) -> int:
        return len(self._verdicts)

    @cached_property
    def values(self) -> list[float | None]:
        """Each row's value in input order; None where it is unscored."""
        return [None if v.value is None else float(v.value) for v in self._verdicts]

    @property
    def ci(self) -> Interval | None:
        """The 95% interval of the mean or the win rate; None if nothing was scored."""
        return self._summary.mean.ci

    @property
    def judge(self) -> str:
        return self._summary.judge

    @property
    def rubric(self) -> str:
        return rubric_of(self)[0].name

    @property
    def scale(self) -> Scale:
        return rubric_of(self)[0].scale

    @property
    def by(self) -> dict[str, dict[str, Figure]]:
        """The figure of each slice, by column and then by value."""
        found = self._summary.by.items()
        return {column: {name: part.mean for name, part in each.items()} for column, each in found}

    def _records(self) -> Iterator[Json]:
        for verdict, record in zip(self._verdicts, records_of(self), strict=True):
            details = json.loads(to_json(record.pop(DETAILS)))
            yield {
                **record,
                "value": verdict.value,
                "no_grade": verdict.no_grade,
                **{f"{name}_value": part.value for name, part in verdict.criteria.items()},
                **{f"turn_{part.name}_value": part.value for part in verdict.turns},
                DETAILS: details,
            }


class Scores(_Verdicts):
    """A verdict for each answer, in input order, and the figures over those that were scored."""

    @property
    def mean(self) -> float | None:
        return self._summary.mean.value

    @property
    def shares(self) -> Mapping[str, Figure]:
        """The share of each category, if the rubric's scale is one of categories."""
        return self._summary.shares

    @property
    def trials(self) -> Trials | None:
        """`pass_all` and `pass_any` by k, if tasks are repeated and the grade is pass or fail."""
        return self._summary.trials


class Comparison(_Verdicts):
    """A verdict for each pair, in input order. Rates are those of `a`, from 0 to 1."""

    @property
    def win_rate(self) -> float | None:
        """A tie or a flip counts as half a win. A failure counts as nothing."""
        return self._summary.mean.value

    @property
    def winner(self) -> str | None:
        """`a` or `b`, if neither chance, position nor failures could explain its lead."""
        return self._summary.winner

    @property
    def length_controlled_win_rate(self) -> float | None:
        return self._positions.length_controlled.value

    @property
    def position_consistency(self) -> float | None:
        """The share of pairs with the same verdict in both orders; None if only one was asked."""
        return self._positions.consistency.value

    @property
    def first_slot_share(self) -> float | None:
        """The share of decisive calls won by the answer shown first; 0.5 for a fair judge."""
        return self._positions.first_slot.value

    @property
    def _positions(self) -> PositionFigures:
        assert self._summary.positions is not None
        return self._summary.positions


class Evaluation(Results, Mapping[str, Scores]):
    """The `Scores` of each metric, by name. A row has failed if it lacks any rubric's grade."""

    def __init__(self, run: FinishedRun) -> None:
        super().__init__(run)
        self._scores: dict[str, Scores] = {}

    def __getitem__(self, metric: str) -> Scores:
        if metric not in self._run.summary.metrics:
            raise KeyError(f"There is no metric {metric!r}. The metrics are {', '.join(self)}.")
        if metric not in self._scores:
            self._scores[metric] = Scores(self._run.only(metric))
        return self._scores[metric]

    def __iter__(self) -> Iterator[str]:
        return iter(self._run.summary.metrics)

    def __len__(self) -> int:
        return len(self._run.summary.metrics)

    def _records(self) -> Iterator[Json]:
        for row, record in zip(self._run.rows, records_of(self), strict=True):
            details = json.loads(to_json(record.pop(DETAILS)))
            details["columns"] = {}
            for name, verdict in row.verdicts.items():
                value = f"{name}_value" if name in record else name
                record[value] = verdict.value
                record[f"{name}_reason"] = verdict.error or verdict.reason
                details["columns"][name] = [value, f"{name}_reason"]
            yield record | {DETAILS: details}


def rubric_of(results: Results) -> tuple[Rubric, str | None]:
    """The rubric that they were graded with, and the criterion if they are of one alone."""
    assert results._summary.rubric is not None
    return results._summary.rubric, results._summary.metric.criterion
