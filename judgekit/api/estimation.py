"""`estimate`, and what it returns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from judgekit.analysis.calibration.findings import json_values
from judgekit.analysis.calibration.measures import Means
from judgekit.analysis.calibration.randomness import LABEL_AT_RANDOM
from judgekit.api.calibration import figure_cells, labelled_study
from judgekit.api.calls import public, warn
from judgekit.api.columns import Column, Columns, is_graded, table_of_columns
from judgekit.core.errors import DataError
from judgekit.core.keywords import with_keywords_for_flags
from judgekit.core.options import CalibrationOptions
from judgekit.core.types import Figure, Interval, Json, Unscored
from judgekit.datasets import as_list, data_frame
from judgekit.reports import Block, Note, Report, Tile, Tiles, counted
from judgekit.results import Printable
from judgekit.results.labels import how_to_map

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True, repr=False)
class Estimate(Printable):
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
        return dict(json_values(vars(self)))

    def to_pandas(self) -> "pandas.DataFrame":
        return data_frame(
            {"figure": name, **figure_cells(f)} for name, f in self._figures().items()
        )

    def _figures(self) -> dict[str, Figure]:
        corrected = Figure(self.value, self.ci, self.labelled, self.why)
        return {
            "Corrected": corrected,
            "The judge alone": self.judge_alone,
            "The labels alone": self.labels_alone,
        }

    def _report(self, *, page: bool = False) -> Report:
        blocks: list[Block] = [Tiles([Tile.of(name, f) for name, f in self._figures().items()])]
        blocks += [Note(warning, "warning") for warning in self.warnings]
        unscored = Unscored(self.judge_failed, self.system_failed, self.not_applicable)
        if any(unscored):
            blocks.append(Note(f"Of all {counted(self.n, 'row')}, {unscored}.", "muted"))
        rows = counted(self.n - self.system_failed - self.not_applicable, "row")
        return Report(
            f"The true mean of {rows}: {self.labelled:,} labelled", blocks, self.to_dict()
        )


@public()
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
    options = CalibrationOptions.from_keywords({"mapping": mapping, "seed": seed})
    whole = is_graded(values) or hasattr(values, "iloc")  # They hold more than their cells.
    judges = {"the judge": values if whole else as_list(values, "values")}
    table = table_of_columns(judges, labels, groups, probabilities)
    study = labelled_study(table, options, allow_other_scale=True)
    if not study.coding.bounds:
        example = how_to_map(next(iter(study.coding.names.values())))
        raise DataError(f"The labels are words, with no mean. Give each a number: {example}.")
    (judge,) = study.judges.values()
    means = Means(study, judge.gradable)
    truth = means.corrected(judge)
    cautions = tuple(study.warnings)
    if study.why_not_random:
        cautions += (f"There is no estimate: {study.why_not_random}. {LABEL_AT_RANDOM}",)
    for caution in cautions:
        warn(caution)
    return Estimate(
        value=truth.value,
        ci=truth.ci,
        why=truth.why,
        n=study.rows.size,
        labelled=int((study.labelled & judge.gradable).sum()),
        **judge.unscored.to_dict(),
        judge_alone=means.by_judge(judge),
        labels_alone=means.by_labels(),
        warnings=tuple(map(with_keywords_for_flags, cautions)),
    )
