"""`diff`, from Python and as a command's job."""

import os
import warnings
from collections.abc import Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any, NamedTuple

from judgekit.analysis.difference.pairing import PairedSides
from judgekit.analysis.difference.report import diff_report
from judgekit.analysis.difference.sides import Side
from judgekit.core.errors import UsageError
from judgekit.core.options import DiffOptions, refuse_unknown, with_keywords
from judgekit.core.types import Interval, Json
from judgekit.datasets import by_field
from judgekit.results import JobResult, ResultsFile, ResultsWriter
from judgekit.results.labels import HowToMap, map_by_flag, map_by_keyword
from judgekit.sources import HumanLabels, open_grades


class MetricDiff(NamedTuple):
    difference: float | None
    ci: Interval | None
    verdict: str
    n: int


class Diff:
    """New less old. `difference`, `ci` and `n` are the first metric's; `verdict` is the worst."""

    def __init__(self, paired: PairedSides) -> None:
        self._paired, self._report, figure = paired, diff_report(paired), paired.headline.figure
        self.difference, self.ci, self.n = figure.value, figure.ci, figure.n
        self.verdict: str = paired.verdict
        """better, worse, not worse or inconclusive; or rose or fell, with no direction."""
        self.metrics = {
            name: MetricDiff(each.figure.value, each.figure.ci, each.verdict, each.figure.n)
            for name, each in paired.metrics.items()
        }
        self.passed = None if paired.objections is None else not paired.objections
        """Whether the gate passes, if `fail_on` was given."""
        self.warnings = paired.warnings

    def to_dict(self) -> Json:
        """Everything, as `judgekit diff --json` prints it."""
        return deepcopy(self._report.data)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the report, in the format that the name ends in."""
        return diff_report(self._paired, page=True).save(path)

    def __repr__(self) -> str:
        return self._report.text()

    def _repr_html_(self) -> str:
        return self._report._repr_html_()


@with_keywords(DiffOptions)
def diff(old: Any, new: Any, *, columns: Mapping[str, str] | None = None, **options: Any) -> Diff:
    """Tell whether the new results beat the old, on rows that are paired by id.

    Each side is what `score`, `compare` or `evaluate` returned, a results file, a benchmark run,
    a table with `id` and `value` columns, or a list of grades with None for a failure.

    >>> diff([0, 1] * 20, [1, 1] * 20, margin=0.02).verdict
    'better'
    """
    refuse_unknown(options, DiffOptions.keywords(), "There is no keyword")
    chosen = DiffOptions.among(options)
    files = [
        open_grades(d, by_field(columns), name=name) for d, name in ((old, "old"), (new, "new"))
    ]
    result = Diff(_paired(files, chosen, None, map_by_keyword))
    for warning in result.warnings:
        warnings.warn(warning, stacklevel=2)
    return result


def _paired(
    files: Sequence[ResultsFile], options: DiffOptions, limit: int | None, how: HowToMap
) -> PairedSides:
    old, new = files
    sides = Side(old, (), options.mapping, how), Side(new, options.by, options.mapping, how)
    if options.human:
        metric = next(iter(options.metric), None)
        humans = HumanLabels(options.human, files, options.mapping, how, metric)
        if len(options.metric) > 1:
            raise UsageError("Labels are for one metric. With --human, give --metric once.")
        for side in sides:
            side.read_labels(humans, metric or humans.metric)
    return PairedSides(*sides, options, limit)


class DiffJob:
    def __init__(self, files: Sequence[ResultsFile], options: DiffOptions, limit: int | None):
        self.inputs = [file.path for file in files]
        self._paired = _paired(files, options, limit, map_by_flag)

    def run(self, writer: ResultsWriter | None) -> JobResult:
        paired = self._paired
        # A few unscored rows are allowed for, and a gate has its own say on them.
        incomplete = paired.objections is None and any(
            each.too_many_failed for each in paired.metrics.values()
        )
        return JobResult(
            report=diff_report(paired),
            page=lambda: diff_report(paired, page=True),
            notices=[*paired.old.notices, *paired.new.notices],
            warnings=paired.warnings,
            scored=len(paired.ids),
            failed=max(each.failed for each in paired.metrics.values()) * incomplete,
            objections=paired.objections,
        )
