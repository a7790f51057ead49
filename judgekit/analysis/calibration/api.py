"""`calibrate` and `estimate`, and what they return."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from judgekit.analysis.calibration.advice import LABEL_AT_RANDOM, advise
from judgekit.analysis.calibration.agreement import analyse
from judgekit.analysis.calibration.findings import plain
from judgekit.analysis.calibration.measures import Means
from judgekit.analysis.calibration.report import calibration_report
from judgekit.analysis.calibration.study import Study
from judgekit.core.errors import DataError
from judgekit.core.options import CalibrationOptions, refuse_unknown, with_keywords
from judgekit.core.types import Case, Figure, Interval, Json, Unscored, Verdict
from judgekit.datasets import as_list, data_frame
from judgekit.grading import Comparison, Evaluation, Scores
from judgekit.reports import Block, Note, Report, Tile, Tiles, counted
from judgekit.results import LabelledRows, RowFacts, SliceNames, answer_length, headed, name_in
from judgekit.results.labels import Grades, map_by_keyword, read_probability
from judgekit.stats.intervals import group_codes

if TYPE_CHECKING:
    import pandas

Column = Iterable[Any]
Columns = Column | Mapping[str, Column]


class Calibration:
    """How well each judge agrees with the raters. Printed, it is the whole report."""

    def __init__(self, study: Study) -> None:
        findings = analyse(study)
        advice = advise(study, findings)
        self._report = calibration_report(study, findings, advice)
        self._page = partial(calibration_report, study, findings, advice, page=True)
        self.status: str = advice.status
        """For the best judge: good, promising, weak, poor or unknown."""
        self.best = findings.best
        self.best_value = findings.best_value
        """The cheapest judge that is shown to be within the margin of the best, if any."""
        self.humans: Mapping[str, Figure] = findings.humans
        self.judges: Mapping[str, Mapping[str, Figure]] = {
            name: found.figures for name, found in findings.judges.items()
        }
        """Each judge's figures by name, as in `judges["judge"]["kappa"].ci`."""

    def to_dict(self) -> Json:
        """Everything, as `judgekit calibrate --json` prints it."""
        return deepcopy(self._report.data)

    def to_pandas(self) -> "pandas.DataFrame":
        """One row for each judge and figure."""
        return data_frame(
            {"judge": name, "figure": measure, **_record(figure)}
            for name, figures in self.judges.items()
            for measure, figure in figures.items()
        )

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the page, or Markdown, JSON or text if the name ends in .md, .json or .txt."""
        return self._page().save(path)

    def __repr__(self) -> str:
        return self._report.text()

    def _repr_html_(self) -> str:
        return self._report._repr_html_()


@dataclass(frozen=True, repr=False)
class Estimate:
    """The mean that the raters would give to rows like these, with its 95% interval."""

    value: float | None
    ci: Interval | None
    n: int
    labelled: int
    failed: int
    """The rows on which the judge or the system failed."""
    judge_failed: int
    """These rows are estimated from their own labels, and never given a grade."""
    system_failed: int
    """These rows have no answer, and are in none of the means."""
    not_applicable: int
    """The rubric does not apply to these rows, so they are in none of the means either."""
    judge_alone: Figure
    labels_alone: Figure
    warnings: tuple[str, ...]
    why: str | None = None
    """Why there is no value, if there is none."""

    def to_dict(self) -> Json:
        return dict(plain(vars(self)))

    def to_pandas(self) -> "pandas.DataFrame":
        return data_frame({"figure": name, **_record(f)} for name, f in self._figures().items())

    def _figures(self) -> dict[str, Figure]:
        corrected = Figure(self.value, self.ci, self.labelled, self.why)
        return {
            "Corrected": corrected,
            "The judge alone": self.judge_alone,
            "The labels alone": self.labels_alone,
        }

    def _report(self) -> Report:
        blocks: list[Block] = [Tiles([Tile.of(name, f) for name, f in self._figures().items()])]
        blocks += [Note(warning, "warning") for warning in self.warnings]
        unscored = Unscored(self.judge_failed, self.system_failed, self.not_applicable)
        if any(unscored):
            blocks.append(Note(f"Of all {counted(self.n, 'row')}, {unscored}.", "muted"))
        rows = counted(self.n - self.system_failed - self.not_applicable, "row")
        return Report(f"The true mean of {rows}: {self.labelled:,} labelled", blocks)

    def __repr__(self) -> str:
        return self._report().text()

    def _repr_html_(self) -> str:
        return self._report()._repr_html_()


def _record(figure: Figure) -> Json:
    low, high = figure.ci or (None, None)
    return {"value": figure.value, "low": low, "high": high, "n": figure.n, "why": figure.why}


@with_keywords(CalibrationOptions)
def calibrate(
    judges: Columns,
    humans: Columns,
    *,
    groups: Column | None = None,
    probabilities: Column | None = None,
    by: Columns | None = None,
    **options: Any,
) -> Calibration:
    """Compare one judge, or a dict of them, with one rater, or a dict of them.

    A judge is the result of `score` or `compare`, or a grade for each row with None for a failure.
    A rater is a label for each row, with None or a blank where they gave none. `costs` are dollars
    per 1,000 rows, and `mapping` renames labels. docs/calibration.md has the rest.

    >>> calibrate([1, 1, 0, 0], ["Yes", "no", "FAIL", None]).judges["judge"]["kappa"].value
    0.4
    """
    refuse_unknown(options, CalibrationOptions.keywords(), "There is no keyword")
    method = CalibrationOptions.among(options)
    slices = {} if by is None else named_columns(by, "slice")
    return Calibration(_study(judges, humans, groups, probabilities, slices, method))


def estimate(
    values: Column,
    labels: Columns,
    *,
    groups: Column | None = None,
    probabilities: Column | None = None,
    mapping: Mapping[Any, object] | None = None,
    seed: int = 0,
) -> Estimate:
    """The mean that people would give, from a judge's `values` and their `labels` on some rows.

    The labelled rows must be a random sample, or `probabilities` must give each one's chance of
    having been chosen. If they plainly are not, there is no value, and `why` says so. Where raters
    differ on a row, their mean stands for it.

    >>> estimate([1, 1, 1, 1, 1, 1, 0, 0], [1, 1, 0, None, None, None, 0, None]).value
    0.5
    """
    options = CalibrationOptions.among({"mapping": mapping, "seed": seed})
    whole = is_graded(values) or hasattr(values, "iloc")  # They hold more than their cells.
    judges = {"the judge": values if whole else as_list(values, "values")}
    study = _study(judges, labels, groups, probabilities, {}, options, ranks_will_do=True)
    if not study.coding.bounds:
        example = map_by_keyword(next(iter(study.coding.names.values())))
        raise DataError(f"The labels are words, with no mean. Give each a number: {example}.")
    (judge,) = study.judges.values()
    means = Means(study, judge.gradable)
    truth = means.corrected(judge)
    cautions = tuple(study.warnings)
    if study.why_not_random:
        cautions += (f"There is no estimate: {study.why_not_random}. {LABEL_AT_RANDOM}",)
    for caution in cautions:
        warnings.warn(caution, stacklevel=2)
    return Estimate(
        value=truth.value,
        ci=truth.ci,
        why=truth.why,
        n=study.rows.size,
        labelled=int((study.labelled & judge.gradable).sum()),
        **judge.unscored.to_dict(),
        judge_alone=means.by_judge(judge),
        labels_alone=means.by_labels(),
        warnings=cautions,
    )


def is_graded(column: object) -> bool:
    return isinstance(column, Scores | Comparison)


def named_columns(columns: Any, default: str) -> dict[str, Any]:
    if isinstance(columns, Evaluation):
        raise DataError(
            f"Choose one metric of the results, as in results[{next(iter(columns))!r}]."
        )
    if hasattr(columns, "columns"):  # A data frame.
        return {str(name): columns[name] for name in columns.columns}
    if isinstance(columns, Mapping):
        return {str(name): column for name, column in columns.items()}
    if isinstance(columns, list | tuple) and columns and all(map(is_graded, columns)):
        if len(named := {results.judge: results for results in columns}) < len(columns):
            raise DataError("Two of the judges have the same name. Give them as a dict.")
        return named
    return {columns.judge if is_graded(columns) else default: columns}


def _study(
    judges: Columns,
    humans: Columns,
    groups: Column | None,
    probabilities: Column | None,
    by: Mapping[str, Column],
    options: CalibrationOptions,
    *,
    ranks_will_do: bool = False,
) -> Study:
    given = labelled_rows(judges, humans, groups, probabilities, by)
    study = Study.of(given, options, map_by_keyword, ranks_will_do=ranks_will_do)
    if not study.labelled.any():
        why = " ".join(study.warnings) or "Label some: `judgekit label` chooses which."
        raise DataError(f"No row has a label. {why}")
    return study


def labelled_rows(
    judges: Columns,
    humans: Columns,
    groups: Column | None,
    probabilities: Column | None,
    by: Mapping[str, Column],
) -> LabelledRows:
    """The arguments of `calibrate` as rows."""
    sizes: dict[str, int] = {}
    indexes: dict[str, list[Any]] = {}

    def listed(values: Any, name: str) -> list[Any]:
        sizes[name] = len(cells := as_list(values, name))
        first, size = next(iter(sizes.items()))
        if len(cells) != size:
            raise DataError(
                f"{first} has length {size}, but {name} has length {len(cells)}. Give one of each "
                "for every row, with None where a row has no label or no grade."
            )
        if hasattr(values, "iloc"):  # A pandas column.
            indexes[name] = list(values.index)
        return cells

    given = named_columns(judges, "judge")
    grades = {name: _grades(listed(c, name), c) for name, c in given.items()}
    raters = {n: dict(enumerate(listed(c, n))) for n, c in named_columns(humans, "human").items()}
    if not (size := max(sizes.values(), default=0)):
        raise DataError("There are no rows, so there is nothing to compare.")
    graded = next(filter(is_graded, given.values()), None)
    groups = graded.groups if groups is None and graded else groups
    chances = None
    if probabilities is not None:
        cells = enumerate(listed(probabilities, "probabilities"))
        chances = np.array([read_probability(cell, f"Index {row}") for row, cell in cells])
    rows = RowFacts(
        size,
        np.arange(size) if groups is None else group_codes(map(name_in, listed(groups, "groups"))),
        chances,
        {n: list(map(SliceNames(n), listed(c, n))) for n, c in by.items()},
        np.array([answer_length(case.texts()) for case in graded.cases], float) if graded else None,
        partial(_describe, graded.cases if graded else ()),
    )
    _refuse_other_orders(indexes)
    return LabelledRows(rows, raters, grades)


def _refuse_other_orders(indexes: Mapping[str, list[Any]]) -> None:
    """pandas pairs rows by index and judgekit by position, so the two must not disagree."""
    first, order = next(iter(indexes.items()), ("", list[Any]()))
    for name, index in indexes.items():
        if index != order and set(index) == set(order):
            raise DataError(
                f"{name} has the index of {first} in another order, and rows are paired by "
                "position. If the index is what pairs them, call sort_index() on both. If it is "
                "not, give lists."
            )


def _grades(cells: list[Any], column: object) -> Grades:
    grades = Grades(scale=column.scale if isinstance(column, Scores | Comparison) else None)
    for row, cell in enumerate(cells):
        if isinstance(cell, Verdict):
            grades.add(row, cell)
        else:
            grades.cells[row] = cell
    return grades


def _describe(cases: Sequence[Case], rows: Sequence[int]) -> dict[int, dict[str, str]]:
    if not cases:
        return {row: {"Index": str(row)} for row in rows}
    return {row: {"Id": cases[row].id} | headed(cases[row].texts()) for row in rows}
