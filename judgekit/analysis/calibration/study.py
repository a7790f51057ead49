"""A table's labels and grades, read as numbers on one scale."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from judgekit.analysis.calibration.randomness import is_lopsided
from judgekit.analysis.calibration.rater_weights import rater_weights
from judgekit.analysis.calibration.strays import refuse_strays
from judgekit.core.errors import DataError
from judgekit.core.options import CalibrationOptions
from judgekit.results import GradeTable
from judgekit.results.labels import Coding, Judged, encode, read_label
from judgekit.rubrics import Scale
from judgekit.stats.intervals import Floats
from judgekit.stats.panel import Panel
from judgekit.stats.resampling import Mask


@dataclass(frozen=True)
class Study:
    rows: GradeTable
    coding: Coding
    raters: Sequence[str]
    panel: Panel
    judges: Mapping[str, Judged]
    options: CalibrationOptions
    warnings: Sequence[str] = ()

    @classmethod
    def of(
        cls,
        rows: GradeTable,
        options: CalibrationOptions,
        scale: Scale | None = None,
        *,
        allow_other_scale: bool = False,
    ) -> "Study":
        raters, judges = rows.raters, rows.grades
        coding, panel, judged, warnings = encode(
            rows.size, raters, judges, options, scale, allow_other_scale=allow_other_scale
        )
        has_scale = scale or any(grades.scale for grades in judges.values())
        if coding.bounds and not has_scale:
            meant = [read_label(value) for value in options.mapping.values()]
            refuse_strays(rows, panel, judged, meant)
        return cls(rows, coding, list(raters), panel, judged, options, warnings)

    @cached_property
    def labelled(self) -> Mask:
        return self.panel.counts > 0

    @cached_property
    def weights(self) -> Floats:
        """For each labelled row, the number of rows that it stands for."""
        if (chances := self.rows.probabilities) is None:
            return np.ones(self.rows.size)
        return 1 / np.where(self.labelled | self.gaps, chances, 1)

    @cached_property
    def gaps(self) -> Mask:
        """The rows that have no label, although a fair sample needs one of them."""
        if self.rows.label_gaps is None:
            return np.zeros(self.rows.size, bool)
        return self.rows.label_gaps & ~self.labelled

    @cached_property
    def rater_weights(self) -> Mapping[int, float]:
        return rater_weights(self.panel)

    @cached_property
    def compared(self) -> Panel:
        """The labels that agreement is measured on: all but a tie-breaker's."""
        panel = self.panel
        counted = [rater for rater, weight in self.rater_weights.items() if weight]
        kept = np.isin(panel.raters, counted)
        return Panel(panel.size, panel.rows[kept], panel.raters[kept], panel.values[kept])

    @cached_property
    def why_not_random(self) -> str | None:
        """What shows that the labelled rows cannot stand for the rest; None if nothing does."""
        for name, judge in self.judges.items():
            if is_lopsided(judge.values, self.labelled | self.gaps, self.rows.groups, self.weights):
                return (
                    f"the labelled rows do not look like a random sample, as {name} grades them "
                    "differently from the rest"
                )
        return None

    def __post_init__(self) -> None:
        if (chances := self.rows.probabilities) is None:
            return
        wrong = np.flatnonzero(self.labelled & ~((chances > 0) & (chances <= 1)))
        if len(wrong):
            row = int(wrong[0])
            found = "missing" if np.isnan(chances[row]) else f"{chances[row]:g}"
            raise DataError(
                f"There is a label on {self.rows.place(row)}, but its probability is {found}. Give "
                "each labelled row its chance of having been chosen: above 0, and at most 1."
            )
